lockstep_library(cluster
  SOURCES cores.cpp gpus.cpp
  PUBLIC lockstep::core
  PRIVATE hwloc::hwloc)
