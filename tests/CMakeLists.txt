find_package(GTest CONFIG REQUIRED)

# The tests' own code is mostly macros, which are slow to optimise.
add_compile_options(-O1)

file(GLOB support CONFIGURE_DEPENDS support/*.cpp)
lockstep_library(test_support
  SOURCES ${support}
  PUBLIC lockstep::train lockstep::cpu GTest::gmock)

function(lockstep_test name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "" "SOURCES;LIBRARIES")
  add_executable(${name} ${arg_SOURCES})
  target_link_libraries(${name} PRIVATE
    lockstep::test_support lockstep_warnings GTest::gtest_main ${arg_LIBRARIES})
  target_compile_definitions(${name} PRIVATE LOCKSTEP_CONFIGS="${PROJECT_SOURCE_DIR}/configs")
  set_target_properties(${name} PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
  add_test(NAME ${name} COMMAND ${name} --gtest_brief=1)
  set_tests_properties(${name} PROPERTIES
    TIMEOUT 600 ENVIRONMENT_MODIFICATION PATH=path_list_prepend:${PROJECT_BINARY_DIR})
endfunction()

file(GLOB unit_tests CONFIGURE_DEPENDS */*_test.cpp)
list(FILTER unit_tests EXCLUDE REGEX "/device/[^/]*$|/(allocation|cudnn_plan)_test.cpp$")
lockstep_test(lockstep-unit-tests
  SOURCES ${unit_tests}
  LIBRARIES lockstep::cluster hwy::hwy OpenMP::OpenMP_CXX)
lockstep_test(lockstep-allocation-test SOURCES train/allocation_test.cpp)
lockstep_test(lockstep-device-tests
  SOURCES device/backend_test.cpp device/job_test.cpp device/pictures_test.cpp
  LIBRARIES nlohmann_json::nlohmann_json)
add_dependencies(lockstep-device-tests lockstep)
if(LOCKSTEP_WITH_CUDA)
  lockstep_test(lockstep-cudnn-tests SOURCES runtime/cudnn_plan_test.cpp
    LIBRARIES lockstep::cudnn nlohmann_json::nlohmann_json)
endif()
