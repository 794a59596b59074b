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

using Cells = hn::Vec<decltype(wide_cells)>;

/// One output pixel, and the inputs under its window.
struct Site {
  Index sample, y, x;
  Range ys, xs;
};

template <Pooling::Kind kind, class T, class AnyChunk>
HWY_INLINE void pool_window(const Pooling& pool, const Site& site, AnyChunk chunk, const T* x, T* y,
                            WindowCell* cells) {
  Vector result = kind == Pooling::Kind::max ? hn::Neg(hn::Inf(floats)) : hn::Zero(floats);
  Cells winner = hn::Set(wide_cells, pool.cell(site.y, site.x, site.ys.begin, site.xs.begin));
  for (Index in_y = site.ys.begin; in_y < site.ys.end; ++in_y) {
    for (Index in_x = site.xs.begin; in_x < site.xs.end; ++in_x) {
      const Vector value = chunk.load(x + pool.input_at(site.sample, in_y, in_x));
      if constexpr (kind == Pooling::Kind::max) {
        const auto wins = hn::Or(value > result, hn::IsNaN(value));
        const Cells cell = hn::Set(wide_cells, pool.cell(site.y, site.x, in_y, in_x));
        result = pick(wins, value, result);
        winner = hn::IfThenElse(hn::RebindMask(wide_cells, wins), cell, winner);
      } else {
        result = result + value;
      }
    }
  }
  if constexpr (kind == Pooling::Kind::average) {
    result = result * splat(result, pool.share(site.y, site.x));
  }
  const Index out = pool.output_at(site.sample, site.y, site.x);
  chunk.store(result, y + out);
  if (cells != nullptr)
    chunk.store(narrow_cells, hn::TruncateTo(narrow_cells, winner), cells + out);
}

template <Pooling::Kind kind, class T>
void pool_rows(const PoolForward& op, const Addresses& at, Range rows) {
  const Pooling pool = op.pool;
  const T* x = at.of<T>(op.x);
  T* y = at.of<T>(op.y);
  auto* cells = at.of<WindowCell>(op.cells);
  for (Index row = rows.begin; row < rows.end; ++row) {
    Site site{row / pool.window.y.output, row % pool.window.y.output, 0, {}, {}};
    site.ys = pool.window.y.inputs_of(site.y);
    for (; site.x < pool.window.x.output; ++site.x) {
      site.xs = pool.window.x.inputs_of(site.x);
      for_each_chunk({0, pool.channels}, [&](auto chunk) HWY_ATTR {
        pool_window<kind>(pool, site, chunk, x, y, cells);
      });
    }
  }
}

/// Gives one row of inputs, `dx`, its part of the gradient of one row of windows.
template <Pooling::Kind kind, class T, class AnyChunk>
HWY_INLINE void spread_row(const Pooling pool, Site site, AnyChunk chunk, const T* dy,
                           const WindowCell* cells, float* dx) {
  const auto& [down, across] = pool.window;
  // Then every input has at most one window, and nothing needs adding up.
  const bool apart = across.kernel <= across.stride && down.kernel <= down.stride;
  for (site.x = 0; site.x < across.output; ++site.x) {
    const Index out = pool.output_at(site.sample, site.y, site.x);
    Vector gradient = chunk.load(dy + out);
    Cells winner = hn::Zero(wide_cells);
    if constexpr (kind == Pooling::Kind::max) {
      winner = hn::PromoteTo(wide_cells, chunk.load(narrow_cells, cells + out));
    } else {
      gradient = gradient * splat(gradient, pool.share(site.y, site.x));
    }
    site.xs = across.inputs_of(site.x);
    for (Index in_x = site.xs.begin; in_x < site.xs.end; ++in_x) {
      Vector term = gradient;
      if constexpr (kind == Pooling::Kind::max) {
        const Cells cell = hn::Set(wide_cells, pool.cell(site.y, site.x, site.ys.begin, in_x));
        term = hn::IfThenElseZero(hn::RebindMask(floats, winner == cell), gradient);
      }
      float* to = dx + in_x * pool.channels;
      chunk.store(apart ? term : chunk.load(to) + term, to);
    }
  }
}

/// Each row of inputs takes its part from the windows over it, so threads write apart.
template <Pooling::Kind kind, class T>
void unpool_rows(const PoolBackward& op, const Addresses& at, Range rows) {
  const Pooling& pool = op.pool;
  for (Index row = rows.begin; row < rows.end; ++row) {
    const Index sample = row / pool.window.y.input;
    const Index in_y = row % pool.window.y.input;
    T* dx = at.of<T>(op.dx) + pool.input_at(sample, in_y, 0);
    // Windows that overlap are added up in fp32.
    constexpr bool narrow = !std::is_same_v<T, float>;
    auto* sums = reinterpret_cast<float*>(narrow ? static_cast<void*>(at.workspace) : dx);
    const Index size = Index{pool.window.x.input} * pool.channels;
    std::fill_n(sums, size, 0.0F);
    const Range ys = pool.window.y.outputs_of(in_y);
    for (Index out_y = ys.begin; out_y < ys.end; ++out_y) {
      for_each_chunk({0, pool.channels}, [&](auto chunk) HWY_ATTR {
        spread_row<kind>(pool, {sample, out_y, 0, {in_y, in_y + 1}, {}}, chunk, at.of<T>(op.dy),
                         at.of<WindowCell>(op.cells), sums);
      });
    }
    if (narrow) convert(sums, {0, size}, dx);
  }
}

void pool_loop(const PoolForward& op, const Addresses& at, Range rows) {
  const bool max = op.pool.kind == Pooling::Kind::max;
  with_type(op.y.type, [&]<class T>(T /*type*/) HWY_ATTR {
    (max ? pool_rows<Pooling::Kind::max, T> : pool_rows<Pooling::Kind::average, T>)(op, at, rows);
  });
}

void unpool_loop(const PoolBackward& op, const Addresses& at, Range rows) {
  const bool max = op.pool.kind == Pooling::Kind::max;
  with_type(op.dx.type, [&]<class T>(T /*type*/) HWY_ATTR {
    (max ? unpool_rows<Pooling::Kind::max, T> : unpool_rows<Pooling::Kind::average, T>)(op, at,
                                                                                        rows);
  });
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
  return threaded(op, rows, op.x.count() / rows, HWY_DYNAMIC_POINTER(pool_loop));
}

Kernel prepare(const PoolBackward& op) {
  const Index rows = Index{op.pool.batch} * op.pool.window.y.input;
  return threaded(op, rows, op.dx.count() / rows, HWY_DYNAMIC_POINTER(unpool_loop),
                  op.dx.count() / rows * sizeof(float));
}

}  // namespace lockstep::cpu
#endif
