# Apart, so that a test can plan convolutions without loading cuBLASLt.
lockstep_library(cudnn
  SOURCES check.cpp convolution.cpp
  PUBLIC lockstep::runtime CUDA::cudart
  PRIVATE NVIDIA::cudnn CUDA::nvrtc)
# The frontend only builds plans; optimising it would double the time of the whole build.
set_source_files_properties(convolution.cpp PROPERTIES COMPILE_OPTIONS -O0)
target_compile_definitions(lockstep_cudnn PRIVATE CUDNN_FRONTEND_SKIP_JSON_LIB)

lockstep_library(cuda
  SOURCES cuda_backend.cpp kernels.cu matmul.cpp products.cpp staged_collective.cpp
  PUBLIC lockstep::cudnn
  PRIVATE CUDA::cublasLt CUDA::nvtx3)
# Its check() would hide the one for CUDA's own errors from the files after it.
set_source_files_properties(matmul.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
