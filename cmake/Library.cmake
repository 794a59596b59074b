add_library(lockstep_warnings INTERFACE)
target_compile_options(lockstep_warnings INTERFACE
  "$<$<COMPILE_LANGUAGE:CXX>:-Wall;-Wextra;-Wpedantic;-Wnon-virtual-dtor>")
if(LOCKSTEP_WERROR)
  target_compile_options(lockstep_warnings INTERFACE
    $<$<COMPILE_LANGUAGE:CXX>:-Werror>
    "$<$<COMPILE_LANGUAGE:CUDA>:--Werror=all-warnings;-Xptxas=--warn-on-spills>")
endif()

# For the targets that have vector loops.
add_library(lockstep_vectors INTERFACE)
target_link_libraries(lockstep_vectors INTERFACE hwy::hwy)
# Without fused multiply-adds an update gives the same bits on every instruction set, so replicas
# stay identical on a cluster of mixed nodes.
target_compile_options(lockstep_vectors INTERFACE -ffp-contract=off -fno-trapping-math)
# The formulas need operators on vectors, which SVE lacks. The other sets would add only build time.
target_compile_definitions(lockstep_vectors INTERFACE
  "HWY_DISABLED_TARGETS=(HWY_ALL_SVE|HWY_SSSE3|HWY_SSE4|HWY_AVX3_DL|HWY_AVX3_ZEN4|HWY_AVX3_SPR|HWY_AVX10_2)")

# Defines lockstep::NAME, a static library whose includes start at the top of the tree.
function(lockstep_library name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "" "SOURCES;PUBLIC;PRIVATE")
  add_library(lockstep_${name} STATIC ${arg_SOURCES})
  add_library(lockstep::${name} ALIAS lockstep_${name})
  target_include_directories(lockstep_${name} PUBLIC ${PROJECT_SOURCE_DIR})
  target_link_libraries(lockstep_${name}
    PUBLIC ${arg_PUBLIC} PRIVATE ${arg_PRIVATE} lockstep_warnings)
endfunction()
