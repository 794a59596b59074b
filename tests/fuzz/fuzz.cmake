# scripts/fuzz.sh adds this to a build of its own, as CMAKE_PROJECT_INCLUDE.
add_executable(lockstep-fuzz ${CMAKE_CURRENT_LIST_DIR}/fuzz.cpp)
target_compile_features(lockstep-fuzz PRIVATE cxx_std_23)
target_link_libraries(lockstep-fuzz PRIVATE lockstep::formats lockstep::data)
target_link_options(lockstep-fuzz PRIVATE -fsanitize=fuzzer)
