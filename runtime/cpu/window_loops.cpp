// The ops that slide a window over a picture. The channels run along the vectors, and a thread
// takes a range of the pictures' rows.
#include "runtime/bindings.h"
#include "runtime/cpu/kernels.h"
#include "runtime/cpu/threads.h"

// clang-format off
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "runtime/cpu/window_loops.cpp"
#include <hwy/foreach_target.h>
#include "runtime/cpu/blocks-inl.h"
// clang-format on

HWY_BEFORE_NAMESPACE();
namespace lockstep::cpu::HWY_NAMESPACE {
namespace {

constexpr hn::RebindToUnsigned<Floats> wide_cells;
constexpr hn::Rebind<WindowCell, Floats> narrow_cells;

using Cells = hn::Vec<decltype(wide_cells)>;

/// An output pixel and the inputs under its window, or an input pixel and the windows over it.
struct Site {
  Index sample, y, x;
  Range ys, xs;
};

/// The cells of a window that lie in the picture, and the distances between them.
struct Cutout {
  int height, width;
  int corner, kernel;  ///< The first cell's number, and how many a whole row has.
  Index line, channels;
};

/// The sum of a window, or its largest values and their cells.
template <Pooling::Kind kind, class T, class AnyChunk>
HWY_INLINE Vector pool_window(const Cutout& cut, AnyChunk chunk, const T* x, Cells& winner) {
  Vector result = chunk.load(x);
  winner = hn::Set(wide_cells, cut.corner);
  for (int row = 0; row < cut.height; ++row) {
    for (int column = row == 0 ? 1 : 0; column < cut.width; ++column) {
      const Vector value = chunk.load(x + row * cut.line + column * cut.channels);
      const auto wins = hn::Or(value > result, hn::IsNaN(value));
      const Cells cell = hn::Set(wide_cells, cut.corner + row * cut.kernel + column);
      result = kind == Pooling::Kind::max ? pick(wins, value, result) : result + value;
      winner = hn::IfThenElse(hn::RebindMask(wide_cells, wins), cell, winner);
    }
  }
  return result;
}

/// Pools `count` windows of a row, from `first`, which the picture's edges cut alike. If `side` is
/// not 0 they are whole squares of that size, whose loops unroll.
template <Pooling::Kind kind, int side, class T>
HWY_INLINE void pool_windows(const Pooling& pool, const Site& first, Index count, const T* x, T* y,
                             WindowCell* cells) {
  const Index channels = pool.channels;
  const Index line = pool.window.x.input * channels;
  const Cutout edge{static_cast<int>(first.ys.size()),
                    static_cast<int>(first.xs.size()),
                    pool.cell(first.y, first.x, first.ys.begin, first.xs.begin),
                    pool.window.x.kernel,
                    line,
                    channels};
  const Vector share = hn::Set(floats, pool.share(first.y, first.x));
  x += pool.input_at(first.sample, first.ys.begin, first.xs.begin);
  Index out = pool.output_at(first.sample, first.y, first.x);
  for (; count > 0; --count, x += pool.window.x.stride * channels, out += channels) {
    cover_with_chunks(channels, [=](auto chunk) HWY_ATTR {
      Cells winner;
      const Vector result = pool_window<kind>(
          side > 0 ? Cutout{side, side, 0, side, line, channels} : edge, chunk, x, winner);
      chunk.store(kind == Pooling::Kind::max ? result : result * share, y + out);
      if (kind == Pooling::Kind::max && cells != nullptr) {
        chunk.store(narrow_cells, hn::TruncateTo(narrow_cells, winner), cells + out);
      }
    });
  }
}

template <Pooling::Kind kind, class T>
void pool_rows(const PoolForward& op, const Addresses& at, Range rows) {
  const Pooling pool = op.pool;
  const auto& [down, across] = pool.window;
  const T* x = at.of<T>(op.x);
  T* y = at.of<T>(op.y);
  auto* cells = at.of<WindowCell>(op.cells);
  const Index past_whole = (across.input + across.padding - across.kernel) / across.stride + 1;
  for (Index row = rows.begin; row < rows.end; ++row) {
    Site site{row / down.output, row % down.output, 0, down.inputs_of(row % down.output), {}};
    while (site.x < across.output) {
      site.xs = across.inputs_of(site.x);
      const bool whole = site.xs.size() == across.kernel;
      const Index count = whole ? std::min<Index>(past_whole, across.output) - site.x : 1;
      const bool square = whole && down.kernel == across.kernel && site.ys.size() == down.kernel;
      if (square && down.kernel == 2) {
        pool_windows<kind, 2>(pool, site, count, x, y, cells);
      } else if (square && down.kernel == 3) {
        pool_windows<kind, 3>(pool, site, count, x, y, cells);
      } else {
        pool_windows<kind, 0>(pool, site, count, x, y, cells);
      }
      site.x += count;
    }
  }
}

/// Gives one row of inputs its part from one row of windows. Windows that lie `apart` set their
/// inputs, and others add to them.
template <Pooling::Kind kind, bool apart, class T, class Sum>
HWY_INLINE void unpool_row(const Pooling& pool, Index out_y, Index in_y, const T* dy,
                           const WindowCell* cells, Sum* dx) {
  const Axis across = pool.window.x;
  const Index channels = pool.channels;
  for (Index out_x = 0; out_x < across.output; ++out_x) {
    const Range xs = across.inputs_of(out_x);
    const Index out = out_x * channels;
    const Cells first = hn::Set(wide_cells, pool.cell(out_y, out_x, in_y, xs.begin));
    const Vector share = hn::Set(floats, pool.share(out_y, out_x));
    const auto spread = [=](auto chunk) HWY_ATTR {
      Vector term = chunk.load(dy + out) * share;
      Cells winner = hn::Zero(wide_cells);
      if constexpr (kind == Pooling::Kind::max) {
        winner = hn::PromoteTo(wide_cells, chunk.load(narrow_cells, cells + out)) - first;
      }
      for (Index x = xs.begin; x < xs.end; ++x, winner = winner - hn::Set(wide_cells, 1)) {
        if constexpr (kind == Pooling::Kind::max) {
          const auto wins = hn::RebindMask(floats, winner == hn::Zero(wide_cells));
          term = hn::IfThenElseZero(wins, chunk.load(dy + out));
        }
        chunk.store(apart ? term : chunk.load(dx + x * channels) + term, dx + x * channels);
      }
    };
    apart ? cover_with_chunks(channels, spread) : for_each_chunk({0, channels}, spread);
  }
}

/// Each row of inputs takes its part from the windows over it, so threads write apart. Windows that
/// overlap are added up in fp32, in the scratch.
template <Pooling::Kind kind, class T>
void unpool_rows(const PoolBackward& op, const Addresses& at, Range rows) {
  const Pooling pool = op.pool;
  const auto& [down, across] = pool.window;
  const Index size = Index{across.input} * pool.channels;
  const Index covered = across.inputs_of(across.output - 1).end * pool.channels;
  float* sums = at.scratch_floats();
  for (Index row = rows.begin; row < rows.end; ++row) {
    const Index in_y = row % down.input;
    const Range ys = down.outputs_of(in_y);
    const auto spread = [&]<bool apart>(Index out_y, auto* to) HWY_ATTR {
      const Index out = pool.output_at(row / down.input, out_y, 0);
      const WindowCell* cells = op.cells ? at.of<WindowCell>(op.cells) + out : nullptr;
      unpool_row<kind, apart>(pool, out_y, in_y, at.of<T>(op.dy) + out, cells, to);
    };
    T* dx = at.of<T>(op.dx) + row * size;
    if (ys.size() == 1 && across.kernel == across.stride) {
      spread.template operator()<true>(ys.begin, dx);
      std::fill(dx + covered, dx + size, T{});
      continue;
    }
    if constexpr (std::is_same_v<T, float>) sums = dx;
    std::fill_n(sums, size, 0.0F);
    for (Index y = ys.begin; y < ys.end; ++y) spread.template operator()<false>(y, sums);
    if constexpr (!std::is_same_v<T, float>) convert(sums, {0, size}, dx);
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

/// In fp32 and with all channels, the taps are the matrix that a convolution multiplies.
void unfold_loop(const Unfold& op, const Addresses& at, Range samples) {
  const Matrix windows{op.picture, op.channels, op.window};
  const Index size = op.window.input().area() * op.channels;
  const Range rows{0, op.window.output().area()};
  const Range columns{0, op.window.kernel().area() * op.channels};
  for (Index sample = samples.begin; sample < samples.end; ++sample) {
    float* picture = at.of(op.picture) + sample * size;
    const Block taps{at.of(op.taps) + sample * rows.end * columns.end, columns.end};
    if (op.backward) {
      clear_run(size, picture);
      scatter(windows, picture, rows, columns, taps);
    } else {
      gather(windows, picture, rows, columns, taps);
    }
  }
}

}  // namespace
}  // namespace lockstep::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace lockstep::cpu {

HWY_EXPORT(pool_loop);
HWY_EXPORT(unpool_loop);
HWY_EXPORT(unfold_loop);

Kernel prepare(const PoolForward& op) {
  const Index rows = Index{op.pool.batch} * op.pool.window.y.output;
  return threaded(op, rows, op.x.count() / rows, HWY_DYNAMIC_POINTER(pool_loop));
}

Kernel prepare(const PoolBackward& op) {
  const Index rows = Index{op.pool.batch} * op.pool.window.y.input;
  return threaded(op, rows, op.dx.count() / rows, HWY_DYNAMIC_POINTER(unpool_loop),
                  op.dx.count() / rows * sizeof(float));
}

Kernel prepare(const Unfold& op) {
  if (op.taps.type == DataType::float32 && op.kept == op.channels) {
    const Index samples = op.picture.count() / op.channels / op.window.input().area();
    return threaded(op, samples, op.taps.count() / samples, HWY_DYNAMIC_POINTER(unfold_loop));
  }
  const Loop<Unfold> loop = [](const Unfold& any, const Addresses& at, Range sites) {
    const Unfolding all = unfolding(any, at);
    for (Index site = sites.begin; site < sites.end; ++site) all(site, {0, all.run()});
  };
  const Index run = op.backward ? op.channels : op.kept;
  return threaded(op, op.result().count() / run, run, loop);
}

}  // namespace lockstep::cpu
#endif
