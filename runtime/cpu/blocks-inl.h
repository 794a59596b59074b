// Moves blocks of a Matrix to and from packed memory. Highway includes it once per instruction set,
// hence the toggle.
#if defined(LOCKSTEP_BLOCKS_INL) == defined(HWY_TARGET_TOGGLE)
#ifdef LOCKSTEP_BLOCKS_INL
#undef LOCKSTEP_BLOCKS_INL
#else
#define LOCKSTEP_BLOCKS_INL
#endif

#include <algorithm>

#include "runtime/cpu/sparse_product.h"
#include "runtime/cpu/vectors-inl.h"

HWY_BEFORE_NAMESPACE();
namespace lockstep::cpu::HWY_NAMESPACE {

/// Packed memory, with rows `step` apart.
struct Block {
  float* start;
  Index step;

  float* row(Index i) const { return start + i * step; }
};

HWY_INLINE void copy_run(const float* from, Index count, float* to) {
  cover_with_chunks(count, [=](auto chunk) HWY_ATTR { chunk.store(chunk.load(from), to); });
}

HWY_INLINE void clear_run(Index count, float* to) {
  if (count == 0) return;
  cover_with_chunks(count, [=](auto chunk) HWY_ATTR { chunk.store(hn::Zero(floats), to); });
}

HWY_INLINE void add_run(const float* from, Index count, float* to) {
  const auto sum = [=](auto chunk) HWY_ATTR { return chunk.load(to) + chunk.load(from); };
  if (const Chunk<false> all{0, count}; count < lanes) {
    all.store(sum(all), to);
    return;
  }
  // The last vector overlaps the one before it, so it is read first.
  const Chunk<true> last{count - lanes, lanes};
  const Vector last_sum = sum(last);
  for (Chunk<true> chunk{0, lanes}; chunk.offset < last.offset; chunk.offset += lanes) {
    chunk.store(sum(chunk), to);
  }
  last.store(last_sum, to);
}

/// Four floats from every fourth row.
template <class Tag>
HWY_INLINE hn::Vec<Tag> load_quads(Tag tag, const float* from, Index step) {
  if constexpr (hn::MaxLanes(Tag()) == 4) {
    return hn::LoadU(tag, from);
  } else {
    constexpr hn::Half<Tag> half;
    return hn::Combine(tag, load_quads(half, from + hn::MaxLanes(half) * step, step),
                       load_quads(half, from, step));
  }
}

/// `from` has so many rows and columns. Edges overlap what is already done.
HWY_NOINLINE inline void transpose(const float* from, Index step, Index rows, Index columns,
                                   Block to) {
  if (rows < lanes || columns < 4) {
    for (Index i = 0; i < rows; ++i) {
      for (Index j = 0; j < columns; ++j) to.row(j)[i] = from[i * step + j];
    }
    return;
  }
  constexpr hn::Repartition<double, Floats> pairs;
  cover_with_chunks(rows, [=](auto chunk) HWY_ATTR {
    for (Index next = 0; next < columns; next += 4) {
      const Index column = std::min(next, columns - 4);
      const auto quads = [=](Index row) HWY_ATTR {
        return load_quads(floats, from + (chunk.offset + row) * step + column, step);
      };
      const Vector a = quads(0), b = quads(1), c = quads(2), d = quads(3);
      const auto finish = [=](Vector upper, Vector lower, Index row) HWY_ATTR {
        const auto left = hn::BitCast(pairs, upper);
        const auto right = hn::BitCast(pairs, lower);
        chunk.store(hn::BitCast(floats, hn::InterleaveLower(pairs, left, right)), to.row(row));
        chunk.store(hn::BitCast(floats, hn::InterleaveUpper(pairs, left, right)), to.row(row + 1));
      };
      finish(hn::InterleaveLower(floats, a, b), hn::InterleaveLower(floats, c, d), column);
      finish(hn::InterleaveUpper(floats, a, b), hn::InterleaveUpper(floats, c, d), column + 2);
    }
  });
}

/// Goes over a block of a matrix as it is stored, in stretches of a row that lie together in
/// memory. inside(packed, offset, count) gets those in the picture, and outside(packed, count) the
/// padding.
template <class Inside, class Outside>
HWY_INLINE void for_each_run(const Matrix& matrix, Range rows, Range columns, Block block,
                             const Inside& inside, const Outside& outside) {
  const Axis down = matrix.window.y;
  const Axis across = matrix.window.x;
  const Index channels = matrix.channels;
  const Index cells = across.dilation == 1 ? across.kernel : 1;
  const Index line = across.input * channels;
  const Index run = cells * channels;
  for (Index first = columns.begin / run * run; first < columns.end; first += run) {
    const Range own{std::max(columns.begin, first), std::min(columns.end, first + run)};
    const Index cell = first / channels;
    const Index shift = cell % across.kernel * across.dilation * channels + own.begin - first;
    float* packed = block.start + own.begin - columns.begin;
    Index out_x = rows.begin % across.output;
    Index out_y = rows.begin / across.output % down.output;
    Index sample = rows.begin / across.output / down.output;
    for (Index left = rows.size(); left > 0; out_x = 0) {
      const Index y = down.start(out_y) + cell / across.kernel * down.dilation;
      const Index width = y >= 0 && y < down.input ? line : 0;
      const Index line_start = (sample * down.input + y) * line;
      for (; out_x < across.output && left > 0; ++out_x, --left, packed += block.step) {
        const Index x = across.start(out_x) * channels + shift;
        if (x >= 0 && x + own.size() <= width) {
          inside(packed, line_start + x, own.size());
          continue;
        }
        outside(packed, own.size());
        const Range kept{std::max<Index>(x, 0), std::min(x + own.size(), width)};
        if (kept.size() > 0) inside(packed + kept.begin - x, line_start + kept.begin, kept.size());
      }
      if (++out_y == down.output) std::tie(out_y, sample) = std::pair(0, sample + 1);
    }
  }
}

/// Copies out a block of a matrix as it is stored.
HWY_NOINLINE inline void gather(const Matrix& matrix, const float* values, Range rows,
                                Range columns, Block to) {
  if (matrix.plain()) {
    for (Index i = 0; i < rows.size(); ++i) {
      copy_run(values + (rows.begin + i) * matrix.channels + columns.begin, columns.size(),
               to.row(i));
    }
    return;
  }
  for_each_run(
      matrix, rows, columns, to,
      [=](float* packed, Index at, Index count) HWY_ATTR { copy_run(values + at, count, packed); },
      [](float* packed, Index count) HWY_ATTR { clear_run(count, packed); });
}

/// Adds a block to a matrix as it is stored.
HWY_NOINLINE inline void scatter(const Matrix& matrix, float* values, Range rows, Range columns,
                                 Block from) {
  for_each_run(
      matrix, rows, columns, from,
      [=](float* packed, Index at, Index count) HWY_ATTR { add_run(packed, count, values + at); },
      [](float* /*packed*/, Index /*count*/) {});
}

/// Copies out a block of a matrix as it is used. `spare` must have room for its transpose.
HWY_INLINE void pack(const Matrix& matrix, const float* values, Range rows, Range columns, Block to,
                     float* spare) {
  // NOLINTBEGIN(readability-suspicious-call-argument): they are swapped on purpose.
  if (!matrix.transposed) {
    gather(matrix, values, rows, columns, to);
  } else if (matrix.plain()) {
    transpose(values + columns.begin * matrix.channels + rows.begin, matrix.channels,
              columns.size(), rows.size(), to);
  } else {
    const Block stored{spare, round_up(rows.size(), lanes)};
    gather(matrix, values, columns, rows, stored);
    transpose(spare, stored.step, columns.size(), rows.size(), to);
  }
  // NOLINTEND(readability-suspicious-call-argument)
}

}  // namespace lockstep::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
