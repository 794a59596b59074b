#pragma once

#include <cuda_runtime_api.h>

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
  // What a forward pass may do besides.
  View bias{};
  bool relu = false;
  View moments{};  ///< In fp32, each channel's sum of y, and then of y².

  /// All that a plan depends on.
  std::string key() const;
};

/// Without the bias and the ReLU.
inline ConvTask conv_task(const ConvForward& op) {
  return {ConvPass::forward, op.conv, op.x, op.weight, op.y};
}

inline ConvTask conv_task(const ConvBackwardData& op) {
  return {ConvPass::backward_data, op.conv, op.dx, op.weight, op.dy};
}

inline ConvTask conv_task(const ConvBackwardWeights& op) {
  return {ConvPass::backward_weights, op.conv, op.x, op.dweight, op.dy};
}

inline ConvTask fused_task(const ConvForward& op) {
  return {ConvPass::forward, op.conv, op.x, op.weight, op.y, op.bias, op.relu};
}

/// Plans convolutions with cuDNN: deterministic engines only. A task's views have one type.
class Cudnn {
 public:
  static constexpr int first_that_builds = -1;

  /// For the current GPU.
  Cudnn();
  /// For a GPU that is not there, described by cuDNN's JSON. Its kernels cannot run.
  Cudnn(const std::string& properties, int sm_version);

  static std::size_t version();

  /// `engine` is a place in the heuristic's list. Throws a Failure if cuDNN declines.
  Kernel prepare(const ConvTask& task, cudaStream_t stream, int engine = first_that_builds) const;

 private:
  struct Target;
  std::shared_ptr<Target> target_;
};

}  // namespace lockstep::cuda
