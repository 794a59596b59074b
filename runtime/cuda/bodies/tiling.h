#pragma once

#include <algorithm>

#include "runtime/cuda/bodies/access.h"
#include "runtime/cuda/grid.h"

// How threads share a tall matrix. Each keeps to a few columns, so that what belongs to those stays
// in its registers.
namespace lockstep::cuda {

/// One thread's items, as places in the matrix.
struct Strip {
  Index column, first, end, step;

  /// Calls use(at, load(at)) for those before `limit`, and gives the place after them. Loads go
  /// `depth` at a time, since memory reaches its rate only with some 32 KB per multiprocessor on
  /// their way.
  template <int depth, class Load, class Use>
  LOCKSTEP_PORTABLE Index walk(Index limit, const Load& load, const Use& use) const {
    limit = limit < end ? limit : end;
    Index at = first;
    LOCKSTEP_KEEP_ROLLED
    for (; at + (depth - 1) * step < limit; at += depth * step) {
      Several<decltype(load(at)), depth> loaded;
      LOCKSTEP_UNROLL
      for (int i = 0; i < depth; ++i) loaded[i] = load(at + i * step);
      LOCKSTEP_UNROLL
      for (int i = 0; i < depth; ++i) use(at + i * step, loaded[i]);
    }
    LOCKSTEP_KEEP_ROLLED
    for (; at < limit; at += step) use(at, load(at));
    return at;
  }

  template <class A>
  LOCKSTEP_PORTABLE void clear_from(Index at, Array array) const {
    for (; at < end; at += step) A::store(array, at, {});
  }
};

/// A block takes `across` items of `height` consecutive rows, `down` rows at a time.
struct Tiling {
  Index rows, columns;
  int width;  ///< Of an item.
  // In 32 bits, which a GPU divides several times as fast.
  int tiles, across, down, height, groups;

  /// Into about `blocks`, in which a thread has at least `least` rows, but never so many that a sum
  /// in fp32 suffers.
  Tiling(Index row_count, Index column_count, int item_width, Index blocks, Index least)
      : rows(row_count),
        columns(column_count),
        width(item_width),
        tiles(static_cast<int>(divide_up<Index>(columns / width, 32))),
        across(static_cast<int>(divide_up<Index>(columns / width, tiles))),
        down(Grid::threads / across) {
    const Index each = divide_up(divide_up<Index>(rows, down) * tiles, blocks);
    height = down * static_cast<int>(std::clamp<Index>(round_up<Index>(each, 4), least, 256));
    groups = static_cast<int>(divide_up<Index>(rows, height));
  }

  LOCKSTEP_PORTABLE int blocks() const { return groups * tiles; }
  /// For a body that works alone, whose items are then a block's threads.
  Grid grid() const { return {Index{blocks()} * Grid::threads}; }

  LOCKSTEP_PORTABLE Index group_of(int block) const { return block / tiles; }
  LOCKSTEP_PORTABLE Index first_column(int block) const {
    return Index{block % tiles} * across * width;
  }
  LOCKSTEP_PORTABLE Range rows_of(int block) const {
    const Index first = group_of(block) * height;
    return {first, first + height < rows ? first + height : rows};
  }

  /// A thread that is left over gets an empty one.
  LOCKSTEP_PORTABLE Strip strip(int block, int thread) const {
    const Index column = first_column(block) + Index{thread % across} * width;
    if (column >= columns || thread / across >= down) return {0, 0, 0, 1};
    const Range own = rows_of(block);
    return {column, (own.begin + thread / across) * columns + column, own.end * columns,
            down * columns};
  }
  LOCKSTEP_PORTABLE Strip strip(Index item) const {
    return strip(static_cast<int>(item / Grid::threads), static_cast<int>(item % Grid::threads));
  }
};

}  // namespace lockstep::cuda
