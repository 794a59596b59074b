#pragma once

#include <cmath>

#include "runtime/cuda/bodies/access.h"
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

template <class A>
using Cells = Several<WindowCell, A::width>;

template <class A>
struct PoolBody {
  Pooling pool;
  Array x, y;
  WindowCell* cells;

  LOCKSTEP_PORTABLE void operator()(Index item) const {
    const Site out(item * A::width, pool.window.output(), pool.channels);
    const Range ys = pool.window.y.inputs_of(out.y);
    const Range xs = pool.window.x.inputs_of(out.x);
    const bool max = pool.kind == Pooling::Kind::max;
    typename A::Pack result;
    Cells<A> winners;
    for (int i = 0; i < A::width; ++i) {
      result[i] = max ? -INFINITY : 0;
      winners[i] = static_cast<WindowCell>(pool.cell(out.y, out.x, ys.begin, xs.begin));
    }
    for (Index in_y = ys.begin; in_y < ys.end; ++in_y) {
      for (Index in_x = xs.begin; in_x < xs.end; ++in_x) {
        const auto values = A::load(x, pool.input_at(out.sample, in_y, in_x) + out.channel);
        const auto cell = static_cast<WindowCell>(pool.cell(out.y, out.x, in_y, in_x));
        for (int i = 0; i < A::width; ++i) {
          if (!max) {
            result[i] += values[i];
          } else if (values[i] > result[i] || std::isnan(values[i])) {
            result[i] = values[i];
            winners[i] = cell;
          }
        }
      }
    }
    const float share = max ? 1 : pool.share(out.y, out.x);
    for (int i = 0; i < A::width; ++i) result[i] *= share;
    A::store(y, item * A::width, result);
    if (cells != nullptr) A::write(cells, item * A::width, winners);
  }
};

template <class A>
struct PoolBackwardBody {
  Pooling pool;
  Array dy;
  const WindowCell* cells;
  Array dx;

  LOCKSTEP_PORTABLE void operator()(Index item) const {
    const Site in(item * A::width, pool.window.input(), pool.channels);
    const Range ys = pool.window.y.outputs_of(in.y);
    const Range xs = pool.window.x.outputs_of(in.x);
    typename A::Pack sums{};
    for (Index out_y = ys.begin; out_y < ys.end; ++out_y) {
      for (Index out_x = xs.begin; out_x < xs.end; ++out_x) {
        const Index out = pool.output_at(in.sample, out_y, out_x) + in.channel;
        const auto gradients = A::load(dy, out);
        if (pool.kind == Pooling::Kind::average) {
          const float share = pool.share(out_y, out_x);
          for (int i = 0; i < A::width; ++i) sums[i] += gradients[i] * share;
        } else {
          const Cells<A> winners = A::read(cells, out);
          const int cell = pool.cell(out_y, out_x, in.y, in.x);
          for (int i = 0; i < A::width; ++i) sums[i] += winners[i] == cell ? gradients[i] : 0;
        }
      }
    }
    A::store(dx, item * A::width, sums);
  }
};

}  // namespace lockstep::cuda
