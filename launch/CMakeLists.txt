add_executable(lockstep
  bench.cpp check.cpp config_arguments.cpp data.cpp doctor.cpp eval.cpp keys.cpp launch.cpp main.cpp
  model_arguments.cpp predict.cpp)
target_link_libraries(lockstep PRIVATE
  lockstep::train lockstep::cpu lockstep_warnings CLI11::CLI11 nlohmann_json::nlohmann_json)
# CLI11 is slow to optimise, for no gain.
set_source_files_properties(main.cpp PROPERTIES COMPILE_OPTIONS -O0
  COMPILE_DEFINITIONS LOCKSTEP_VERSION="${PROJECT_VERSION}")
set_target_properties(lockstep PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
if(LOCKSTEP_WITH_CUDA)
  add_dependencies(lockstep lockstep_gpu)
endif()
install(TARGETS lockstep)
