lockstep_library(runtime
  SOURCES executor.cpp pipeline.cpp program.cpp tuner.cpp
          plan/buckets.cpp plan/memory.cpp plan/waits.cpp
  PUBLIC lockstep::core)

add_subdirectory(cpu)
if(LOCKSTEP_WITH_CUDA)
  add_subdirectory(cuda)
endif()
