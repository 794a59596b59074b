lockstep_library(core
  SOURCES console.cpp fields.cpp files.cpp hash.cpp meter.cpp process.cpp stop_signals.cpp
          text.cpp value.cpp yaml.cpp
  PUBLIC fmt::fmt Threads::Threads
  PRIVATE yaml-cpp::yaml-cpp xxhash::xxhash)
