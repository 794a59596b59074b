#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <tuple>

#include "runtime/cpu/sparse_product.h"
#include "runtime/cpu/threads.h"

// How sparse_product.cpp cuts up its work and lays out its memory. Sizes are in floats.
namespace lockstep::cpu {

/// A bit for each value of a slice of a row, which is set unless that is zero.
using Nonzeros = std::uint64_t;

/// A thread's rows, panels of columns, and depths.
struct SparseShare {
  Range rows, panels, depths;
};

struct SparsePlan {
  /// So much of the depth of one panel of b stays in the L1 cache while the rows of a pass by.
  static constexpr Index slice = 64;
  /// So much of a is packed at a time, and stays in the L2 cache.
  static constexpr Index block_rows = 128;
  static constexpr Index block_depth = 8 * slice;
  /// The floats of the widest panel, on any instruction set.
  static constexpr Index widest = 128;

  /// `most_vectors` is how many sums the registers should hold.
  SparsePlan(const SparseProduct& product, Index vector_lanes, Index most_vectors)
      : m(product.m), n(product.n), k(product.k), lanes(vector_lanes) {
    // Overlapping windows must be one thread's.
    const bool folds = !product.c.plain();
    row_unit = folds ? product.c.window.output().area() : 1;

    const bool may_cut_depth = !folds && !product.finishes();
    const int threads = threads_for(m * n / 32 * k);
    double least = HUGE_VAL;
    for (int across = 1; across <= std::min<Index>(folds ? 1 : threads, vectors()); ++across) {
      for (int deep = 1; across * deep <= threads && deep <= (may_cut_depth ? slices() : 1);
           ++deep) {
        const auto down = static_cast<int>(std::min<Index>(threads / across / deep, m / row_unit));
        if (const double time = cost(down, across, deep, product.c.transposed); time < least) {
          least = time;
          std::tie(row_parts, column_parts, depth_parts) = std::tuple(down, across, deep);
        }
      }
    }
    panels = std::min(vectors(), round_up<Index>(divide_up(vectors(), most_vectors), column_parts));
  }

  Index vectors() const { return divide_up(n, lanes); }
  Index slices() const { return divide_up(k, slice); }
  int parts() const { return row_parts * column_parts * depth_parts; }
  int depth_part(int part) const { return part % depth_parts; }

  SparseShare share(int part) const {
    const Range units = share_of(m / row_unit, part / depth_parts / column_parts, row_parts);
    const Range own_slices = share_of(slices(), depth_part(part), depth_parts);
    return {{units.begin * row_unit, units.end * row_unit},
            share_of(panels, part / depth_parts % column_parts, column_parts),
            {own_slices.begin * slice, std::min(k, own_slices.end * slice)}};
  }

  /// In whole vectors, so the last may pass n.
  Range padded_columns(Index panel) const {
    const Range own = share_of(vectors(), panel, panels);
    return {own.begin * lanes, own.end * lanes};
  }
  Range columns(Index panel) const {
    const Range all = padded_columns(panel);
    return {all.begin, std::min(n, all.end)};
  }

  /// Whether a thread needs each part of b more than once. If not, one slice's room will do.
  bool reuses_b() const {
    return divide_up<Index>(m / row_unit, row_parts) * row_unit > block_rows;
  }

  /// Of the part of b that one thread packs at a time.
  Index own_b_size() const {
    if (!reuses_b()) return slice * widest;
    return std::min(block_depth, k) * divide_up<Index>(panels, column_parts) *
           divide_up(vectors(), panels) * lanes;
  }

  Index m, n, k, lanes;
  Index row_unit = 1;
  Index panels = 1;
  int row_parts = 1, column_parts = 1, depth_parts = 1;

 private:
  /// Of the largest share, in about cycles. Threads that share rows or columns each pack them.
  double cost(Index down, Index across, Index deep, bool transposed) const {
    const auto rows = static_cast<double>(divide_up(m / row_unit, down) * row_unit);
    const auto width = static_cast<double>(divide_up(vectors(), across));
    const auto depth = static_cast<double>(std::min(k, divide_up(slices(), deep) * slice));
    const double narrow = 8;  // Fewer sums than this wait for each other.
    // The next op gives each thread whole rows of c as it is stored, which had better be its own.
    const double storing = (transposed ? down : across) > 1 ? 5 : 2;
    return rows * depth * (std::max(width, narrow) / 3 + 0.5) + 4 * depth * width +
           (deep > 1 ? 8 : storing) * rows * width;
  }
};

/// One thread's memory.
struct SparseScratch {
  using Plan = SparsePlan;
  /// Rows of a slice, or of a panel, and a line more to keep them out of each other's sets.
  static constexpr Index slice_size = Plan::block_rows * Plan::slice + 16;
  static constexpr Index tile_size = Plan::block_rows * (Plan::widest + 16);
  static constexpr Index most_slices = Plan::block_depth / Plan::slice;
  static constexpr Index nonzeros_size = most_slices * Plan::block_rows * 2;
  /// Without b.
  static constexpr Index size = most_slices * slice_size + 2 * tile_size + nonzeros_size;

  explicit SparseScratch(float* start)
      : a(start),
        tile(a + most_slices * slice_size),
        spare(tile + tile_size),
        nonzeros(reinterpret_cast<Nonzeros*>(spare + tile_size)),
        b(start + size) {}

  float *a, *tile, *spare;
  Nonzeros* nonzeros;
  float* b;
};

}  // namespace lockstep::cpu
