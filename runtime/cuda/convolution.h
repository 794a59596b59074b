#pragma once

#include <cuda_runtime_api.h>

#include <cstddef>
#include <cstdint>
#include <memory>
#include <string>

#include "runtime/backend.h"

namespace lockstep::cuda {

enum class ConvPass : std::uint8_t { forward, backward_data, backward_weights };

/// One of a convolution's three passes. Each makes one of x, weight and y, or its gradient, from
/// the other two.
struct ConvTask {
  ConvPass pass;
  Convolution conv;
  View x, weight, y;
};

inline ConvTask conv_task(const ConvForward& op) {
  return {ConvPass::forward, op.conv, op.x, op.weight, op.y};
}

inline ConvTask conv_task(const ConvBackwardData& op) {
  return {ConvPass::backward_data, op.conv, op.dx, op.weight, op.dy};
}

inline ConvTask conv_task(const ConvBackwardWeights& op) {
  return {ConvPass::backward_weights, op.conv, op.x, op.dweight, op.dy};
}

/// Plans convolutions with cuDNN: deterministic engines only. A task's views have one type.
class Cudnn {
 public:
  /// For the current GPU.
  Cudnn();
  /// For a GPU that is not there, described by cuDNN's JSON. Its kernels cannot run.
  Cudnn(const std::string& properties, int sm_version);

  static std::size_t version();

  Kernel prepare(const ConvTask& task, cudaStream_t stream) const;

 private:
  struct Target;
  std::shared_ptr<Target> target_;
};

}  // namespace lockstep::cuda
