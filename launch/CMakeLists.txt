file(GLOB commands CONFIGURE_DEPENDS *.cpp)
list(FILTER commands EXCLUDE REGEX "/main.cpp$")
lockstep_library(launch
  SOURCES ${commands}
  PUBLIC lockstep::train
  PRIVATE lockstep::cpu CLI11::CLI11 nlohmann_json::nlohmann_json)
# CLI11 is slow to optimise, for little gain.
set_source_files_properties(command_line.cpp PROPERTIES COMPILE_OPTIONS -O1
  COMPILE_DEFINITIONS LOCKSTEP_VERSION="${PROJECT_VERSION}")

add_executable(lockstep main.cpp)
target_link_libraries(lockstep PRIVATE lockstep::launch lockstep_warnings)
set_target_properties(lockstep PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
add_dependencies(lockstep lockstep_mpi)
if(LOCKSTEP_WITH_CUDA)
  add_dependencies(lockstep lockstep_gpu)
endif()
install(TARGETS lockstep)
