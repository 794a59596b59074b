#pragma once

#include "layers/layer.h"

namespace lockstep {

/// Emits a layer's Unfold, both ways.
struct Unfolder {
  Window window;
  int channels = 1;
  int kept = 1;

  /// Takes every `stride`-th pixel, and cuts the result or fills it with zeros to another shape.
  static Unfolder fitting(const Shape& from, const Shape& to, int stride = 1) {
    return {{{from.extent.height, to.extent.height, 1, stride},
             {from.extent.width, to.extent.width, 1, stride}},
            from.channels,
            to.channels};
  }

  /// Of one sample.
  Index taps() const { return window.output().area() * window.kernel().area() * kept; }

  View forward(const Pass& pass, const View& x) const {
    if (changes_nothing()) return x;
    const View y = pass.program->transient(pass.batch * taps(), x.type);
    pass.emit(Unfold{window, channels, kept, x, y});
    return y;
  }

  View backward(const Pass& pass, const View& dy) const {
    if (changes_nothing()) return dy;
    const View dx = pass.program->transient(pass.batch * window.input().area() * channels, dy.type);
    pass.emit(Unfold{window, channels, kept, dx, dy, true});
    return dx;
  }

  bool changes_nothing() const { return window.changes_nothing() && channels == kept; }
};

}  // namespace lockstep
