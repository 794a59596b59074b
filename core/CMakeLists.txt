lockstep_library(core
  SOURCES console.cpp fields.cpp files.cpp hash.cpp meter.cpp text.cpp value.cpp yaml.cpp
  PUBLIC fmt::fmt
  PRIVATE yaml-cpp::yaml-cpp xxhash::xxhash)
