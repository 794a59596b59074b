#pragma once

#include <algorithm>
#include <array>

#include "runtime/cpu/sparse_product.h"

namespace lockstep::cpu {

/// Fetches blocks that will soon be needed, a little with each of so many turns of a loop that has
/// no use for memory's bandwidth itself.
class Lookahead {
 public:
  explicit Lookahead(Index turns) : turns_(turns) {}

  void add(const float* start, Index step, Index rows, Index columns) {
    if (rows > 0) blocks_[count_++] = {start, step, rows, columns, divide_up(rows, turns_)};
  }

  /// Values of any type that lie together.
  template <class T>
  void add_run(const T* start, Index count) {
    add(reinterpret_cast<const float*>(start), line,
        count * Index{sizeof(T)} / (line * Index{sizeof(float)}), line);
  }

  /// Windows overlap, so most of theirs is at hand anyway.
  void add(const Matrix& matrix, const float* values, Range rows, Range columns) {
    if (values == nullptr || !matrix.plain() || rows.size() <= 0 || columns.size() <= 0) return;
    if (matrix.transposed) std::swap(rows, columns);
    add(values + rows.begin * matrix.channels + columns.begin, matrix.channels, rows.size(),
        columns.size());
  }

  [[gnu::always_inline]] void turn() {
    for (int i = 0; i < count_; ++i) {
      Pending& block = blocks_[i];
      for (Index left = std::min(block.rows, block.per_turn); left > 0; --left, --block.rows) {
        for (Index at = 0; at < block.columns; at += line)
          __builtin_prefetch(block.start + at, 0, 2);
        block.start += block.step;
      }
    }
  }

  /// For a loop that took fewer turns.
  void finish() {
    for (int i = 0; i < count_; ++i) blocks_[i].per_turn = blocks_[i].rows;
    turn();
  }

 private:
  static constexpr Index line = 16;

  struct Pending {
    const float* start;
    Index step, rows, columns, per_turn;
  };

  Index turns_;
  std::array<Pending, 4> blocks_{};
  int count_ = 0;
};

}  // namespace lockstep::cpu
