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

/// One window's part in the gradient of an input pixel.
template <Pooling::Kind kind, class T>
struct Term {
  const T* dy;
  const WindowCell* cells;
  Cells cell;
  Vector share;

  template <class AnyChunk>
  HWY_INLINE Vector operator()(AnyChunk chunk) const {
    if constexpr (kind == Pooling::Kind::max) {
      const Cells winner = hn::PromoteTo(wide_cells, chunk.load(narrow_cells, cells));
      return hn::IfThenElseZero(hn::RebindMask(floats, winner == cell), chunk.load(dy));
    } else {
      return chunk.load(dy) * share;
    }
  }
};

struct Place {
  Index y, x;
};

template <Pooling::Kind kind, class T>
HWY_INLINE Term<kind, T> term_of(const Pooling& pool, const T* dy, const WindowCell* cells,
                                 Index offset, Place out, Place in) {
  return {dy + offset, kind == Pooling::Kind::max ? cells + offset : nullptr,
          hn::Set(wide_cells, pool.cell(out.y, out.x, in.y, in.x)),
          hn::Set(floats, pool.share(out.y, out.x))};
}

/// For windows that lie side by side, so that each input has at most one.
template <Pooling::Kind kind, class T>
HWY_INLINE void unpool_apart(const Pooling& pool, Index out_y, Index in_y, const T* dy,
                             const WindowCell* cells, T* dx) {
  const Axis across = pool.window.x;
  const Index channels = pool.channels;
  const T* end = dx + across.input * channels;
  for (Index out_x = 0; out_x < across.output; ++out_x) {
    const Range xs = across.inputs_of(out_x);
    const Term<kind, T> first =
        term_of<kind>(pool, dy, cells, out_x * channels, {out_y, out_x}, {in_y, xs.begin});
    cover_with_chunks(channels, [&](auto chunk) HWY_ATTR {
      Term<kind, T> term = first;
      for (Index i = 0; i < xs.size(); ++i, term.cell = term.cell + hn::Set(wide_cells, 1)) {
        chunk.store(term(chunk), dx + i * channels);
      }
    });
    dx += xs.size() * channels;
  }
  std::fill_n(dx, end - dx, T{});
}

/// Windows that overlap are added up in fp32, in `sums`.
template <Pooling::Kind kind, class T>
HWY_INLINE void unpool_pixel(const Pooling& pool, const Site& in, const T* dy,
                             const WindowCell* cells, float* sums, T* dx) {
  Index left = std::max<Index>(in.ys.size(), 0) * in.xs.size();
  if (left == 0) std::fill_n(dx, pool.channels, T{});
  const float* earlier = nullptr;
  for (Index out_y = in.ys.begin; out_y < in.ys.end; ++out_y) {
    for (Index out_x = in.xs.begin; out_x < in.xs.end; ++out_x, earlier = sums) {
      const auto term = term_of<kind>(pool, dy, cells, pool.output_at(in.sample, out_y, out_x),
                                      {out_y, out_x}, {in.y, in.x});
      const auto add_into = [&](auto* to) HWY_ATTR {
        for_each_chunk({0, pool.channels}, [&](auto chunk) HWY_ATTR {
          chunk.store(chunk.load_or_zero(earlier) + term(chunk), to);
        });
      };
      --left == 0 ? add_into(dx) : add_into(sums);
    }
  }
}

/// Each input takes its part from the windows over it, so threads write apart.
template <Pooling::Kind kind, class T>
void unpool_rows(const PoolBackward& op, const Addresses& at, Range rows) {
  const Pooling pool = op.pool;
  const auto& [down, across] = pool.window;
  const T* dy = at.of<T>(op.dy);
  const auto* cells = at.of<WindowCell>(op.cells);
  for (Index row = rows.begin; row < rows.end; ++row) {
    T* dx = at.of<T>(op.dx) + row * across.input * pool.channels;
    Site in{row / down.input, row % down.input, 0, down.outputs_of(row % down.input), {}};
    if (in.ys.size() == 1 && across.kernel == across.stride) {
      const Index out = pool.output_at(in.sample, in.ys.begin, 0);
      unpool_apart<kind>(pool, in.ys.begin, in.y, dy + out,
                         cells != nullptr ? cells + out : nullptr, dx);
      continue;
    }
    for (Range& xs = in.xs; in.x < across.input; ++in.x, dx += pool.channels) {
      while (xs.end < across.output && across.start(xs.end) <= in.x) ++xs.end;
      while (xs.begin < xs.end && across.start(xs.begin) + across.kernel <= in.x) ++xs.begin;
      unpool_pixel<kind>(pool, in, dy, cells, at.scratch_floats(), dx);
    }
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
                  op.pool.channels * sizeof(float));
}

}  // namespace lockstep::cpu
#endif
