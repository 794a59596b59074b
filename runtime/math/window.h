#pragma once

#include <cstdint>

#include "core/portable.h"
#include "core/shape.h"

namespace lockstep {

/// How a window slides along one direction of a picture.
struct Axis {
  int input = 1;
  int output = 1;
  int kernel = 1;
  int stride = 1;
  int padding = 0;
  int dilation = 1;

  LOCKSTEP_PORTABLE Index reach() const { return Index{kernel - 1} * dilation + 1; }

  /// Where window `out` starts; negative inside the padding.
  LOCKSTEP_PORTABLE Index start(Index out) const { return out * stride - padding; }

  // The rest assumes no dilation.

  /// The inputs under window `out`.
  LOCKSTEP_PORTABLE Range inputs_of(Index out) const {
    const Index first = start(out);
    return {first < 0 ? 0 : first, first + kernel < input ? first + kernel : input};
  }

  /// The windows over input `in`.
  LOCKSTEP_PORTABLE Range outputs_of(Index in) const {
    const int padded = static_cast<int>(in) + padding;
    const int past = padded / stride + 1;
    return {padded < kernel ? 0 : (padded - kernel) / stride + 1, past < output ? past : output};
  }

  /// The cells of window `out` that an average counts. Overhang past the padding never does.
  LOCKSTEP_PORTABLE Index counted(Index out, bool count_padding) const {
    if (!count_padding) return inputs_of(out).size();
    const Index room = input + padding - start(out);
    return room < kernel ? room : kernel;
  }
};

struct Window {
  Axis y;
  Axis x;

  LOCKSTEP_PORTABLE Extent input() const { return {y.input, x.input}; }
  LOCKSTEP_PORTABLE Extent output() const { return {y.output, x.output}; }
  LOCKSTEP_PORTABLE Extent kernel() const { return {y.kernel, x.kernel}; }
};

/// Which cell of its window a maximum came from, in row-major order.
using WindowCell = std::uint16_t;

struct Pooling {
  enum class Kind : std::uint8_t { max, average };

  Kind kind = Kind::max;
  int batch = 1;
  int channels = 1;
  Window window;
  bool count_padding = true;

  LOCKSTEP_PORTABLE int cell(Index out_y, Index out_x, Index in_y, Index in_x) const {
    return static_cast<int>((in_y - window.y.start(out_y)) * window.x.kernel + in_x -
                            window.x.start(out_x));
  }

  /// Each input's weight in an average.
  LOCKSTEP_PORTABLE float share(Index out_y, Index out_x) const {
    return 1.0F / static_cast<float>(window.y.counted(out_y, count_padding) *
                                     window.x.counted(out_x, count_padding));
  }

  LOCKSTEP_PORTABLE Index input_at(Index sample, Index y, Index x) const {
    return ((sample * window.y.input + y) * window.x.input + x) * channels;
  }

  LOCKSTEP_PORTABLE Index output_at(Index sample, Index y, Index x) const {
    return ((sample * window.y.output + y) * window.x.output + x) * channels;
  }
};

}  // namespace lockstep
