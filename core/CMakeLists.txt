lockstep_library(core
  PUBLIC fmt::fmt Threads::Threads
  PRIVATE yaml-cpp::yaml-cpp xxhash::xxhash)
