#pragma once

#include <string_view>
#include <variant>
#include <vector>

#include "core/tensor.h"
#include "runtime/math/rules.h"
#include "runtime/math/window.h"
#include "runtime/view.h"

// The coarse operations that a backend carries out. They are plain data. Activations are NHWC, a
// convolution's weights are [out, height, width, in / groups], and dx is the gradient of x. An op
// fills its outputs whole and never adds to what they held.
namespace lockstep {

struct Access {
  std::vector<View> reads;
  std::vector<View> writes;
};

/// Turns records in C, H, W order into the network's input.
struct Normalize {
  static constexpr std::string_view name = "normalize";
  DataType source = DataType::uint8;
  int batch = 1;
  Shape shape;
  View pixels, mean, deviation, y;

  Access access() const { return {{pixels, mean, deviation}, {y}}; }
};

struct Convolution {
  int batch = 1;
  int in_channels = 1;
  int out_channels = 1;
  int groups = 1;
  Window window;
  /// The share of dy that is expected not to be zero. It only guides the choice of algorithm.
  double dy_density = 1;

  /// The size of one filter.
  Index taps() const { return window.kernel().area() * (in_channels / groups); }
  bool plain() const { return groups == 1 && window.y.dilation == 1 && window.x.dilation == 1; }
};

struct ConvForward {
  static constexpr std::string_view name = "conv";
  Convolution conv;
  bool relu = false;
  View x, weight, bias, y;

  Access access() const { return {{x, weight, bias}, {y}}; }
};

struct ConvBackwardData {
  static constexpr std::string_view name = "conv_backward_data";
  Convolution conv;
  View dy, weight, dx;

  Access access() const { return {{dy, weight}, {dx}}; }
};

struct ConvBackwardWeights {
  static constexpr std::string_view name = "conv_backward_weights";
  Convolution conv;
  View x, dy, dweight;

  Access access() const { return {{x, dy}, {dweight}}; }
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

  Access access() const { return {{a, b, bias}, {c}}; }
};

/// Adds up the rows of a matrix that is as wide as `sums`.
struct ColumnSum {
  static constexpr std::string_view name = "column_sum";
  View x, sums;

  Index columns() const { return sums.floats(); }
  Index rows() const { return x.floats() / columns(); }
  Access access() const { return {{x}, {sums}}; }
};

/// Max pooling records a WindowCell per output in `cells`, if that is present. The first maximum
/// wins, and a NaN wins over any number.
struct PoolForward {
  static constexpr std::string_view name = "pool";
  Pooling pool;
  View x, y, cells;

  Access access() const { return {{x}, {y, cells}}; }
};

struct PoolBackward {
  static constexpr std::string_view name = "pool_backward";
  Pooling pool;
  View dy, cells, dx;

  Access access() const { return {{dy, cells}, {dx}}; }
};

struct Activate {
  static constexpr std::string_view name = "activate";
  Activation activation;
  View x, y;

  Access access() const { return {{x}, {y}}; }
};

struct ActivateBackward {
  static constexpr std::string_view name = "activate_backward";
  Activation activation;
  View kept, dy, dx;

  Access access() const { return {{kept, dy}, {dx}}; }
};

/// Serves backward too, by drawing the same mask again.
struct Dropout {
  static constexpr std::string_view name = "dropout";
  DropoutRule rule;
  int batch = 1;
  View state, x, y;

  Access access() const { return {{state, x}, {y}}; }
};

struct Add {
  static constexpr std::string_view name = "add";
  View a, b, sum;

  Access access() const { return {{a, b}, {sum}}; }
};

/// Writes a Score per row and, if `dlogits` is present, the gradient of the global batch's mean.
struct SoftmaxCrossEntropy {
  static constexpr std::string_view name = "softmax_cross_entropy";
  int batch = 1;
  int classes = 1;
  View state, logits, labels, scores, dlogits;

  Access access() const { return {{state, logits, labels}, {scores, dlogits}}; }
};

/// Sums over the ranks, in place.
struct Allreduce {
  static constexpr std::string_view name = "allreduce";
  View values;

  Access access() const { return {{values}, {values}}; }
};

struct SgdUpdate {
  static constexpr std::string_view name = "sgd_update";
  SgdRule rule;
  View state, gradient, velocity, weight;

  Access access() const { return {{state, gradient, velocity, weight}, {velocity, weight}}; }
};

using Op = std::variant<Normalize, ConvForward, ConvBackwardData, ConvBackwardWeights, MatMul,
                        ColumnSum, PoolForward, PoolBackward, Activate, ActivateBackward, Dropout,
                        Add, SoftmaxCrossEntropy, Allreduce, SgdUpdate>;

}  // namespace lockstep
