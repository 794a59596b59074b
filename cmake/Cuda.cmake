# Sets LOCKSTEP_WITH_CUDA, and defines NVIDIA::cudnn and NVIDIA::nccl if it is on.
set(LOCKSTEP_WITH_CUDA OFF)
if(NOT LOCKSTEP_CUDA)
  message(STATUS "Lockstep: CPU only, as LOCKSTEP_CUDA is off")
  return()
endif()

set(missing "")
find_package(CUDAToolkit 12 QUIET)
if(CUDAToolkit_FOUND AND CUDAToolkit_NVCC_EXECUTABLE)
  set(hints ${CUDAToolkit_LIBRARY_ROOT} ${CUDAToolkit_LIBRARY_DIR} ${CUDAToolkit_INCLUDE_DIRS}
            ENV CUDNN_ROOT ENV NCCL_ROOT)
  # NVIDIA's Python packages have no unversioned links.
  find_library(CUDNN_LIBRARY NAMES cudnn libcudnn.so.9 HINTS ${hints} PATH_SUFFIXES lib lib64)
  find_library(NCCL_LIBRARY NAMES nccl libnccl.so.2 HINTS ${hints} PATH_SUFFIXES lib lib64)
  find_path(CUDNN_INCLUDE_DIR cudnn.h HINTS ${hints} PATH_SUFFIXES include)
  find_path(NCCL_INCLUDE_DIR nccl.h HINTS ${hints} PATH_SUFFIXES include)
  find_path(CUDNN_FRONTEND_INCLUDE_DIR cudnn_frontend.h HINTS ${hints} PATH_SUFFIXES include)
  foreach(part CUDNN_LIBRARY CUDNN_INCLUDE_DIR CUDNN_FRONTEND_INCLUDE_DIR
               NCCL_LIBRARY NCCL_INCLUDE_DIR)
    if(NOT ${part})
      list(APPEND missing ${part})
    endif()
  endforeach()
  if(NOT CMAKE_CUDA_COMPILER)
    set(CMAKE_CUDA_COMPILER ${CUDAToolkit_NVCC_EXECUTABLE})
  endif()
  # nvcc refuses a GCC that is newer than it knows, which the project's own may be.
  set(host ${CMAKE_CUDA_HOST_COMPILER} $ENV{CUDAHOSTCXX})
  list(TRANSFORM host PREPEND -ccbin=)
  execute_process(COMMAND ${CMAKE_CUDA_COMPILER} ${host} -E -x cu /dev/null
                  RESULT_VARIABLE refused OUTPUT_QUIET ERROR_QUIET)
  if(refused)
    list(APPEND missing "a GCC that nvcc accepts in CMAKE_CUDA_HOST_COMPILER (for CUDA 13.0, up to 15)")
  endif()
else()
  set(missing "a CUDA toolkit, 12 or later")
endif()

if(missing)
  list(JOIN missing ", " missing)
  if(NOT LOCKSTEP_CUDA STREQUAL "AUTO")
    message(FATAL_ERROR "Lockstep: the CUDA backend needs ${missing}")
  endif()
  message(NOTICE "Lockstep: building for CPUs only; the CUDA backend needs ${missing}")
  return()
endif()

set(LOCKSTEP_WITH_CUDA ON)
if(NOT CMAKE_CUDA_ARCHITECTURES)
  # Later GPUs compile the last one's PTX.
  set(CMAKE_CUDA_ARCHITECTURES 75-real 80-real 90)
endif()
# nvcc 13.0 stops at C++20, so the headers that the kernels include do too.
set(CMAKE_CUDA_STANDARD 20)
set(CMAKE_CUDA_RUNTIME_LIBRARY Shared)
set(CMAKE_CUDA_VISIBILITY_PRESET hidden)
enable_language(CUDA)
# Or the older C++ library of nvcc's host compiler would be linked in place of the project's.
set(CMAKE_CUDA_IMPLICIT_LINK_DIRECTORIES ${CUDAToolkit_LIBRARY_DIR})

lockstep_import(NVIDIA::cudnn "${CUDNN_LIBRARY}"
                "${CUDNN_INCLUDE_DIR};${CUDNN_FRONTEND_INCLUDE_DIR}")
lockstep_import(NVIDIA::nccl "${NCCL_LIBRARY}" "${NCCL_INCLUDE_DIR}")
message(STATUS "Lockstep: building with CUDA ${CUDAToolkit_VERSION}")
