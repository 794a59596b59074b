#pragma once

#include <cmath>

#include "core/data_type.h"
#include "runtime/math/window.h"

// The bodies that slide a window over a picture.
namespace lockstep::cuda {

/// An element of an NHWC array.
struct Site {
  Index sample, y, x, channel;

  LOCKSTEP_PORTABLE Site(Index i, Extent extent, Index channels)
      : sample(i / channels / extent.area()),
        y(i / channels / extent.width % extent.height),
        x(i / channels % extent.width),
        channel(i % channels) {}
};

struct PoolBody {
  Pooling pool;
  Array x, y;
  WindowCell* cells;

  LOCKSTEP_PORTABLE void operator()(Index i) const {
    const Site out(i, pool.window.output(), pool.channels);
    const Range ys = pool.window.y.inputs_of(out.y);
    const Range xs = pool.window.x.inputs_of(out.x);
    float sum = 0;
    float largest = -INFINITY;
    int winner = pool.cell(out.y, out.x, ys.begin, xs.begin);
    for (Index in_y = ys.begin; in_y < ys.end; ++in_y) {
      for (Index in_x = xs.begin; in_x < xs.end; ++in_x) {
        const float value = x[pool.input_at(out.sample, in_y, in_x) + out.channel];
        sum += value;
        if (value > largest || std::isnan(value)) {
          largest = value;
          winner = pool.cell(out.y, out.x, in_y, in_x);
        }
      }
    }
    y.set(i, pool.kind == Pooling::Kind::max ? largest : sum * pool.share(out.y, out.x));
    if (cells != nullptr) cells[i] = static_cast<WindowCell>(winner);
  }
};

struct PoolBackwardBody {
  Pooling pool;
  Array dy;
  const WindowCell* cells;
  Array dx;

  LOCKSTEP_PORTABLE void operator()(Index i) const {
    const Site in(i, pool.window.input(), pool.channels);
    const Range ys = pool.window.y.outputs_of(in.y);
    const Range xs = pool.window.x.outputs_of(in.x);
    float sum = 0;
    for (Index out_y = ys.begin; out_y < ys.end; ++out_y) {
      for (Index out_x = xs.begin; out_x < xs.end; ++out_x) {
        const Index out = pool.output_at(in.sample, out_y, out_x) + in.channel;
        if (pool.kind == Pooling::Kind::average) {
          sum += dy[out] * pool.share(out_y, out_x);
        } else if (cells[out] == pool.cell(out_y, out_x, in.y, in.x)) {
          sum += dy[out];
        }
      }
    }
    dx.set(i, sum);
  }
};

}  // namespace lockstep::cuda
