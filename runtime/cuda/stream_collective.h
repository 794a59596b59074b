#pragma once

#include <cuda_runtime_api.h>

#include <memory>

#include "runtime/backend.h"
#include "runtime/collective.h"

namespace lockstep::cuda {

/// A transport between the GPUs of a job, whose work is queued on a stream and can be captured.
class StreamCollective {
 public:
  virtual ~StreamCollective() = default;
  /// Sums `values`, in device memory, over the ranks.
  virtual Launch plan_sum(const Summands& values, cudaStream_t stream) = 0;
  /// Throws if queued work has failed, and so may never finish.
  virtual void check_health() = 0;
};

/// Takes the values through pinned host memory and `hosts`, which it calls from a thread of
/// CUDA's. Slower than NCCL, but ranks can share a GPU.
std::unique_ptr<StreamCollective> make_staged_collective(Collective& hosts);

}  // namespace lockstep::cuda
