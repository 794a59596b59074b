#pragma once

#include <cublasLt.h>

#include "runtime/backend.h"
#include "runtime/cuda/check.h"

namespace lockstep::cuda {

/// Plans matrix products with cuBLASLt, for the current GPU. An op's views have one type.
class CublasLt {
 public:
  CublasLt();

  /// `choice` is a place in the heuristic's list. Throws a Failure if that is shorter.
  Kernel prepare(const MatMul& op, cudaStream_t stream, int choice) const;

 private:
  Owned<cublasLtHandle_t, cublasLtDestroy> handle_;
};

}  // namespace lockstep::cuda
