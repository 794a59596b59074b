#pragma once

#include <memory>

#include "runtime/backend.h"
#include "runtime/cuda/stream_collective.h"

namespace lockstep::cuda {

/// Runs on the calling thread's current GPU. `collective` may be null if no allreduce will run.
std::unique_ptr<Backend> make_cuda_backend(std::unique_ptr<StreamCollective> collective);

/// Those of the driver, the runtime, cuBLASLt and cuDNN.
std::string library_versions();

}  // namespace lockstep::cuda
