#pragma once

#include <cuda_runtime_api.h>

#include "runtime/backend.h"

namespace lockstep::cuda {

/// The part of an op that Lockstep's own kernels do; lowering.h says which that is.
Kernel prepare_own_kernels(const Op& op, cudaStream_t stream);

/// Throws if the build holds no code that the current GPU can run.
void check_kernels_fit_device();

}  // namespace lockstep::cuda
