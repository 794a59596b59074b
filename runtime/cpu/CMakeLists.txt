lockstep_library(cpu
  SOURCES convolution.cpp cpu_backend.cpp map_loops.cpp matmul.cpp onednn.cpp reduce_loops.cpp
          sparse_convolution.cpp thin_convolution.cpp window_loops.cpp
  PUBLIC lockstep::runtime
  PRIVATE DNNL::dnnl hwy::hwy OpenMP::OpenMP_CXX)

# Without fused multiply-adds an update gives the same bits on every instruction set, so replicas
# stay identical on a cluster of mixed nodes.
target_compile_options(lockstep_cpu PRIVATE -ffp-contract=off -fno-trapping-math)
# The formulas need operators on vectors, which SVE lacks. The other sets would add only build time.
target_compile_definitions(lockstep_cpu PRIVATE
  "HWY_DISABLED_TARGETS=(HWY_ALL_SVE|HWY_SSSE3|HWY_SSE4|HWY_AVX3_DL|HWY_AVX3_ZEN4|HWY_AVX3_SPR|HWY_AVX10_2)")
