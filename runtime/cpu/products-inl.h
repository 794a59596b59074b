// The register tile of the matrix products that oneDNN does not offer, or is slow at. Highway
// includes it once per instruction set, hence the toggle.
#if defined(LOCKSTEP_PRODUCTS_INL) == defined(HWY_TARGET_TOGGLE)
#ifdef LOCKSTEP_PRODUCTS_INL
#undef LOCKSTEP_PRODUCTS_INL
#else
#define LOCKSTEP_PRODUCTS_INL
#endif

#include <array>
#include <utility>

#include "runtime/cpu/vectors-inl.h"

HWY_BEFORE_NAMESPACE();
namespace lockstep::cpu::HWY_NAMESPACE {

/// The columns of a tile.
inline constexpr Index panel = 2 * lanes;
inline constexpr int tallest = lanes >= 16 ? 8 : 6;  // What the registers hold.

/// A walk over an array, in two nested loops.
struct Walk {
  const float* start;
  Index outer_step, inner_step;
};

/// For each of `rows`: the sum over the walk of scalars[row * row_step] x vectors[column].
struct Products {
  Index rows, columns, outer, inner, row_step;
  Walk scalars, vectors;
};

/// Keeps `height` rows of `width` vectors in registers, and gives each to finish(row, chunk, sum).
template <int height, int width, class Finish>
HWY_INLINE void multiply_tile(const Products& p, Index row, Index column, const Finish& finish) {
  const Index last = std::min(column + (width - 1) * lanes, p.columns - lanes);
  std::array<Vector, height> left_sums;
  std::array<Vector, height> right_sums;
  for (int i = 0; i < height; ++i) left_sums[i] = right_sums[i] = hn::Zero(floats);

  for (Index outer = 0; outer < p.outer; ++outer) {
    const float* scalars = p.scalars.start + outer * p.scalars.outer_step + row * p.row_step;
    const float* vectors = p.vectors.start + outer * p.vectors.outer_step;
    for (Index inner = 0; inner < p.inner; ++inner) {
      const Vector right = hn::LoadU(floats, vectors + last);
      const Vector left = width == 2 ? hn::LoadU(floats, vectors + column) : right;
      for (int i = 0; i < height; ++i) {
        const Vector scalar = hn::Set(floats, scalars[i * p.row_step]);
        if (width == 2) left_sums[i] = hn::MulAdd(scalar, left, left_sums[i]);
        right_sums[i] = hn::MulAdd(scalar, right, right_sums[i]);
      }
      scalars += p.scalars.inner_step;
      vectors += p.vectors.inner_step;
    }
  }
#pragma GCC unroll 8
  for (int i = 0; i < height; ++i) {
    if (width == 2) finish(row + i, Chunk<true>{column, lanes}, left_sums[i]);
    finish(row + i, Chunk<true>{last, lanes}, right_sums[i]);
  }
}

/// Takes the rows in tiles of about equal height. The columns must fill a vector; if they do not
/// fill the last, that overlaps the one before it.
template <int height = tallest, class Finish>
HWY_INLINE void multiply(const Products& p, const Finish& finish, Index row = 0) {
  // Shorter tiles would do the rest in as many passes once this fails.
  for (; p.rows - row > divide_up<Index>(p.rows - row, tallest) * (height - 1); row += height) {
    Index column = 0;
    for (; column + lanes < p.columns; column += panel) {
      multiply_tile<height, 2>(p, row, column, finish);
    }
    if (column < p.columns) multiply_tile<height, 1>(p, row, column, finish);
  }
  if constexpr (height > 1) {
    if (row < p.rows) multiply<height - 1>(p, finish, row);
  }
}

/// A table of instance(width), for each width from 1 to `most` as a constant.
template <int most, class Instance>
constexpr auto by_width(const Instance& instance) {
  return [&]<int... i>(std::integer_sequence<int, i...> /*all*/) {
    return std::array{instance(std::integral_constant<int, i + 1>())...};
  }(std::make_integer_sequence<int, most>());
}

/// Cuts a range into parts of at most `most`: about equal ones, or else full ones and a rest.
template <class Work>
HWY_INLINE void for_each_part(Range all, Index most, bool evenly, const Work& work) {
  const Index parts = divide_up(all.size(), most);
  for (Index i = 0; i < parts; ++i) {
    const Range part = evenly ? share_of(all.size(), i, parts)
                              : Range{i * most, std::min(all.size(), (i + 1) * most)};
    work(Range{all.begin + part.begin, all.begin + part.end});
  }
}

/// A matrix of any layout.
struct Strided {
  const float* start;
  Index row_step, column_step;
};

/// c = a b, in whole vectors. Each `panel` columns of b lie together, a row after another, every
/// `panel_step`.
struct PanelProduct {
  Index rows, columns, depth;
  Strided a;
  const float* b;
  Index panel_step;
  float* c;
  Index c_step;
};

HWY_NOINLINE inline void multiply_panels(const PanelProduct& p) {
  // So much of a panel stays in the L1 cache while the rows of a pass by.
  const auto slices = divide_up<Index>(p.depth, 4096 / panel);
  for (Index slice = 0; slice < slices; ++slice) {
    const Range depth = share_of(p.depth, slice, slices);
    const bool adds = slice > 0;
    for (Index column = 0; column < p.columns; column += panel) {
      multiply({p.rows,
                std::min(panel, p.columns - column),
                1,
                depth.size(),
                p.a.row_step,
                {p.a.start + depth.begin * p.a.column_step, 0, p.a.column_step},
                {p.b + column / panel * p.panel_step + depth.begin * panel, 0, panel}},
               [adds, c = p.c + column, step = p.c_step](Index row, auto chunk, Vector sum)
                   HWY_ATTR {
                     chunk.store(adds ? chunk.load(c + row * step) + sum : sum, c + row * step);
                   });
    }
  }
}

}  // namespace lockstep::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
