#pragma once

#include "runtime/math/window.h"
#include "runtime/ops/channel.h"

// The ops that multiply matrices. A convolution's weights are [out, height, width, in / groups].
// Beside 16-bit activations a backend may round the weights, and their gradient, to that type.
// `operands` lists an op's views with its result last, and `type` is that of its activations.
namespace lockstep {

struct Convolution {
  int batch = 1;
  int in_channels = 1;
  int out_channels = 1;
  int groups = 1;
  Window window;
  /// The share of dy that is expected not to be zero. It only guides the choice of algorithm.
  double dy_density = 1;
  bool tf32 = false;     ///< fp32 operands may be rounded to TF32.
  double x_density = 1;  ///< As `dy_density`, of x.

  /// The size of one filter.
  Index taps() const { return window.kernel().area() * (in_channels / groups); }
  Index pixels() const { return batch * window.output().area(); }  ///< Of the output.
  double multiply_adds() const {
    return static_cast<double>(taps() * window.output().area()) * batch * out_channels;
  }
  bool plain() const { return groups == 1 && window.y.dilation == 1 && window.x.dilation == 1; }
};

struct ConvForward {
  static constexpr std::string_view name = "conv";
  Convolution conv;
  bool relu = false;
  View x, weight, bias, y;
  View residual{};  ///< Added before the ReLU.
  View packed{};    ///< What PackWeights made, which then stands in for the weights.

  Access access() const { return {{x, packed ? packed : weight, bias, residual}, {y}}; }
  std::vector<View*> operands() { return {&x, &weight, &bias, &residual, &y}; }
  DataType type() const { return x.type; }
};

/// Only for a backend that asks for it, by Backend::packed_bytes.
struct PackWeights {
  static constexpr std::string_view name = "pack_weights";
  ConvForward reader;

  Access access() const { return {{reader.weight}, {reader.packed}}; }
};

/// A convolution with no bias, and the sums of its output. Its input is 0 in the rows that pad the
/// batch.
struct ConvMoments {
  static constexpr std::string_view name = "conv_moments";
  ConvForward conv;
  ChannelSums sums;

  Access access() const { return {{conv.x, conv.weight, sums.state}, {conv.y, sums.sums}}; }
};

struct ConvBackwardData {
  static constexpr std::string_view name = "conv_backward_data";
  Convolution conv;
  View dy, weight, dx;

  Access access() const { return {{dy, weight}, {dx}}; }
  std::vector<View*> operands() { return {&dy, &weight, &dx}; }
  DataType type() const { return dy.type; }
};

struct ConvBackwardWeights {
  static constexpr std::string_view name = "conv_backward_weights";
  Convolution conv;
  View x, dy, dweight;

  Access access() const { return {{x, dy}, {dweight}}; }
  std::vector<View*> operands() { return {&x, &dy, &dweight}; }
  DataType type() const { return x.type; }
};

/// A ConvBackwardWeights whose dy is what a PoolBackward of max pooling makes of this one. Only a
/// CPU has it, and only for a plain convolution.
struct PooledConvWeights {
  static constexpr std::string_view name = "pooled_conv_weights";
  Convolution conv;
  Pooling pool;
  View x, dy, cells, dweight;

  Access access() const { return {{x, dy, cells}, {dweight}}; }
  std::vector<View*> operands() { return {&x, &dy, &dweight}; }
};

/// c[m, n] = a[m, k] b[k, n] + bias[n], row-major. A transposed operand is stored the other way.
struct MatMul {
  static constexpr std::string_view name = "matmul";
  Index m = 1;
  Index n = 1;
  Index k = 1;
  bool transpose_a = false;
  bool transpose_b = false;
  bool relu = false;
  View a, b, bias{}, c;
  bool tf32 = false;

  Access access() const { return {{a, b, bias}, {c}}; }
  std::vector<View*> operands() { return {&a, &b, &bias, &c}; }
  DataType type() const { return a.type; }
};

}  // namespace lockstep
