lockstep_library(cluster
  SOURCES cores.cpp gpus.cpp memory.cpp
  PUBLIC lockstep::core
  PRIVATE hwloc::hwloc)
