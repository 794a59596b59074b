lockstep_library(cpu
  SOURCES channel_loops.cpp convolution.cpp cpu_backend.cpp map_loops.cpp matmul.cpp onednn.cpp
          patch_convolution.cpp row_loops.cpp solver_loops.cpp sparse_convolution.cpp
          thin_convolution.cpp window_loops.cpp winograd.cpp
  PUBLIC lockstep::runtime
  PRIVATE lockstep_vectors DNNL::dnnl OpenMP::OpenMP_CXX)
