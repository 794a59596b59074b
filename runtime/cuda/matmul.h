#pragma once

#include <cublasLt.h>

#include "runtime/backend.h"
#include "runtime/cuda/check.h"

namespace lockstep::cuda {

/// Plans matrix products with cuBLASLt, in true fp32, for the current GPU.
class CublasLt {
 public:
  CublasLt();

  Kernel prepare(const MatMul& op, cudaStream_t stream) const;

 private:
  Owned<cublasLtHandle_t, cublasLtDestroy> handle_;
};

}  // namespace lockstep::cuda
