#pragma once

#include <cstdint>

#include "core/data_type.h"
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

  /// Whether each output's window is just the input in its own place.
  bool changes_nothing() const {
    return input == output && kernel == 1 && padding == 0 && (stride == 1 || input == 1);
  }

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
  bool changes_nothing() const { return y.changes_nothing() && x.changes_nothing(); }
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

/// An Unfold with its memory.
struct Unfolding {
  Window window;
  Index channels, kept;
  bool backward;
  Array picture, taps;

  /// The channels of what it writes.
  LOCKSTEP_PORTABLE Index run() const { return backward ? channels : kept; }

  /// Writes some channels of one tap, or backward of one pixel.
  LOCKSTEP_PORTABLE void operator()(Index site, Range some) const {
    backward ? fold(site, some) : unfold(site, some);
  }

  LOCKSTEP_PORTABLE void unfold(Index tap, Range some) const {
    const Axis &down = window.y, &across = window.x;
    const Index out = tap / window.kernel().area();
    const Index y =
        down.start(out / across.output % down.output) + tap / across.kernel % down.kernel;
    const Index x = across.start(out % across.output) + tap % across.kernel;
    const bool inside = y >= 0 && y < down.input && x >= 0 && x < across.input;
    const Index pixel = (out / window.output().area() * down.input + y) * across.input + x;
    for (Index c = some.begin; c < some.end; ++c) {
      taps.set(tap * kept + c, inside && c < channels ? picture[pixel * channels + c] : 0);
    }
  }

  LOCKSTEP_PORTABLE void fold(Index pixel, Range some) const {
    const Axis &down = window.y, &across = window.x;
    const Index y = pixel / across.input % down.input;
    const Index x = pixel % across.input;
    const Index top = pixel / window.input().area() * down.output;
    const Range ys = down.outputs_of(y);
    const Range xs = across.outputs_of(x);
    for (Index c = some.begin; c < some.end; ++c) {
      float sum = 0;
      for (Index out_y = ys.begin; c < kept && out_y < ys.end; ++out_y) {
        for (Index out_x = xs.begin; out_x < xs.end; ++out_x) {
          const Index out = (top + out_y) * across.output + out_x;
          const Index row = out * down.kernel + y - down.start(out_y);
          sum += taps[(row * across.kernel + x - across.start(out_x)) * kept + c];
        }
      }
      picture.set(pixel * channels + c, sum);
    }
  }
};

}  // namespace lockstep
