// The ops that slide a window over a picture. The channels run along the vectors, and a thread
// takes a range of the pictures' rows.
#include "runtime/cpu/kernels.h"
#include "runtime/cpu/threads.h"

// clang-format off
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "runtime/cpu/window_loops.cpp"
#include <hwy/foreach_target.h>
#include "runtime/cpu/vectors-inl.h"
// clang-format on

HWY_BEFORE_NAMESPACE();
namespace lockstep::cpu::HWY_NAMESPACE {
namespace {

constexpr hn::RebindToUnsigned<Floats> wide_cells;
constexpr hn::Rebind<WindowCell, Floats> narrow_cells;

template <Pooling::Kind kind>
void pool_rows(const PoolForward& op, const Addresses& at, Range rows) {
  const Pooling pool = op.pool;
  const float* x = at.of(op.x);
  float* y = at.of(op.y);
  auto* cells = at.of<WindowCell>(op.cells);
  for (Index row = rows.begin; row < rows.end; ++row) {
    const Index sample = row / pool.window.y.output;
    const Index out_y = row % pool.window.y.output;
    const Range ys = pool.window.y.inputs_of(out_y);
    for (Index out_x = 0; out_x < pool.window.x.output; ++out_x) {
      const Range xs = pool.window.x.inputs_of(out_x);
      const Index out = pool.output_at(sample, out_y, out_x);
      for_each_chunk({0, pool.channels}, [&](auto chunk) HWY_ATTR {
        Vector result = kind == Pooling::Kind::max ? hn::Neg(hn::Inf(floats)) : hn::Zero(floats);
        auto winner = hn::Set(wide_cells, pool.cell(out_y, out_x, ys.begin, xs.begin));
        for (Index in_y = ys.begin; in_y < ys.end; ++in_y) {
          for (Index in_x = xs.begin; in_x < xs.end; ++in_x) {
            const Vector value = chunk.load(x + pool.input_at(sample, in_y, in_x));
            if constexpr (kind == Pooling::Kind::max) {
              const auto wins = hn::Or(value > result, hn::IsNaN(value));
              const auto cell = hn::Set(wide_cells, pool.cell(out_y, out_x, in_y, in_x));
              result = pick(wins, value, result);
              winner = hn::IfThenElse(hn::RebindMask(wide_cells, wins), cell, winner);
            } else {
              result = result + value;
            }
          }
        }
        if constexpr (kind == Pooling::Kind::average) {
          result = result * splat(result, pool.share(out_y, out_x));
        }
        chunk.store(result, y + out);
        if (cells) chunk.store(narrow_cells, hn::TruncateTo(narrow_cells, winner), cells + out);
      });
    }
  }
}

/// Each row of inputs takes its part from the windows over it, so threads write apart.
template <Pooling::Kind kind>
void unpool_rows(const PoolBackward& op, const Addresses& at, Range rows) {
  const Pooling pool = op.pool;
  const Axis across = pool.window.x;
  const Index channels = pool.channels;
  // Then every input has at most one window, and nothing needs adding up.
  const bool apart = across.kernel <= across.stride && pool.window.y.kernel <= pool.window.y.stride;
  for (Index row = rows.begin; row < rows.end; ++row) {
    const Index sample = row / pool.window.y.input;
    const Index in_y = row % pool.window.y.input;
    float* dx = at.of(op.dx) + pool.input_at(sample, in_y, 0);
    std::fill_n(dx, across.input * channels, 0.0F);
    const Range ys = pool.window.y.outputs_of(in_y);
    for (Index out_y = ys.begin; out_y < ys.end; ++out_y) {
      const Index first = pool.output_at(sample, out_y, 0);
      const float* dy = at.of(op.dy) + first;
      const auto* cells = at.of<WindowCell>(op.cells);
      for_each_chunk({0, channels}, [=](auto chunk) HWY_ATTR {
        for (Index out_x = 0; out_x < across.output; ++out_x) {
          const Range xs = across.inputs_of(out_x);
          const Vector gradient = chunk.load(dy + out_x * channels);
          const auto spread = [&](const auto& term_at) HWY_ATTR {
            for (Index in_x = xs.begin; in_x < xs.end; ++in_x) {
              float* to = dx + in_x * channels;
              chunk.store(apart ? term_at(in_x) : chunk.load(to) + term_at(in_x), to);
            }
          };
          if constexpr (kind == Pooling::Kind::max) {
            const auto winner = hn::PromoteTo(
                wide_cells, chunk.load(narrow_cells, cells + first + out_x * channels));
            spread([&](Index in_x) HWY_ATTR {
              const auto won = winner == hn::Set(wide_cells, pool.cell(out_y, out_x, in_y, in_x));
              return hn::IfThenElseZero(hn::RebindMask(floats, won), gradient);
            });
          } else {
            const Vector share = gradient * splat(gradient, pool.share(out_y, out_x));
            spread([&](Index /*in_x*/) HWY_ATTR { return share; });
          }
        }
      });
    }
  }
}

void pool_loop(const PoolForward& op, const Addresses& at, Range rows) {
  const bool max = op.pool.kind == Pooling::Kind::max;
  (max ? pool_rows<Pooling::Kind::max> : pool_rows<Pooling::Kind::average>)(op, at, rows);
}

void unpool_loop(const PoolBackward& op, const Addresses& at, Range rows) {
  const bool max = op.pool.kind == Pooling::Kind::max;
  (max ? unpool_rows<Pooling::Kind::max> : unpool_rows<Pooling::Kind::average>)(op, at, rows);
}

}  // namespace
}  // namespace lockstep::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace lockstep::cpu {

HWY_EXPORT(pool_loop);
HWY_EXPORT(unpool_loop);

Kernel prepare(const PoolForward& op) {
  const Index rows = Index{op.pool.batch} * op.pool.window.y.output;
  return threaded(op, rows, op.x.floats() / rows, HWY_DYNAMIC_POINTER(pool_loop));
}

Kernel prepare(const PoolBackward& op) {
  const Index rows = Index{op.pool.batch} * op.pool.window.y.input;
  return threaded(op, rows, op.dx.floats() / rows, HWY_DYNAMIC_POINTER(unpool_loop));
}

}  // namespace lockstep::cpu
#endif
