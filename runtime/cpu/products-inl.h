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

#include "runtime/cpu/lookahead.h"
#include "runtime/cpu/vectors-inl.h"

HWY_BEFORE_NAMESPACE();
namespace lockstep::cpu::HWY_NAMESPACE {

/// The columns of most tiles.
inline constexpr Index panel = 2 * lanes;

/// The rows of a tile of so many vectors that the registers hold. One must be left over, or the
/// compiler keeps a sum in memory, which halves the rate.
constexpr int tallest(int width, bool halved) {
  if (lanes >= 16 || width == 1) return 8;
  if (width == 2) return 6;
  return halved ? 4 : 3;
}

/// A walk over an array, in two nested loops.
struct Walk {
  const float* start;
  Index outer_step, inner_step;
};

/// For each of `rows`: the sum over the walk of scalars[row * row_step] x vectors[column]. Each
/// `panel` columns start `panel_step` from the last.
struct Products {
  Index rows, columns, outer, inner, row_step;
  Walk scalars, vectors;
  Index panel_step = panel;
  Lookahead* ahead = nullptr;  ///< Gets a turn with each tile.
};

/// The sums of `height` rows of `width` vectors, in registers. If the last vector is `halved`, two
/// rows share it.
template <int height, int width, bool halved>
struct Tile {
  static constexpr int whole = halved ? width - 1 : width;
  static constexpr int shared = height * whole;  ///< Where the shared sums start.
  static constexpr int size = shared + (halved ? (height + 1) / 2 : 0);

  /// Adds one step of the walk. The last vector, or half of one, is at `last`.
  HWY_INLINE void add(const float* scalars, Index row_step, const float* vectors, Index last) {
    std::array<Vector, width> own;
    for (int v = 0; v + 1 < width; ++v) own[v] = hn::LoadU(floats, vectors + v * lanes);
    if constexpr (halved) {
      const auto half = hn::LoadU(hn::Half<Floats>(), vectors + last);
      own.back() = hn::Combine(floats, half, half);
    } else {
      own.back() = hn::LoadU(floats, vectors + last);
    }
    Vector above = hn::Zero(floats);
#pragma GCC unroll 8
    for (int i = 0; i < height; ++i) {
      const Vector scalar = hn::Set(floats, scalars[i * row_step]);
      for (int v = 0; v < whole; ++v)
        sums[i * whole + v] = hn::MulAdd(scalar, own[v], sums[i * whole + v]);
      if (halved && (i % 2 == 1 || i + 1 == height)) {
        const Vector both = i % 2 == 1 ? hn::ConcatUpperLower(floats, scalar, above) : scalar;
        sums[shared + i / 2] = hn::MulAdd(both, own.back(), sums[shared + i / 2]);
      }
      above = scalar;
    }
  }

  /// A half follows the upper half of the vector before it.
  HWY_INLINE Vector sum(int row, int v) const {
    if (v < whole) return sums[row * whole + v];
    const Vector before = sums[row * whole + whole - 1];
    const Vector both = sums[shared + row / 2];
    return row % 2 == 0 ? hn::ConcatLowerUpper(floats, both, before)
                        : hn::ConcatUpperUpper(floats, both, before);
  }

  std::array<Vector, size> sums;
};

/// Gives each vector of a tile to finish(row, chunk, sum).
template <int height, int width, bool halved, class Finish>
HWY_INLINE void multiply_tile(const Products& p, Index row, Index column, const Finish& finish) {
  const Index last = std::min((width - 1) * lanes, p.columns - lanes - column);
  const Index last_at =
      (halved ? (width - 1) * lanes : last) + (width == 3 ? p.panel_step - panel : 0);
  Tile<height, width, halved> tile;
  if (p.ahead != nullptr) p.ahead->turn();
#pragma GCC unroll 24
  for (Vector& sum : tile.sums) sum = hn::Zero(floats);

  Index outer = 0;
  do {
    const float* scalars = p.scalars.start + outer * p.scalars.outer_step + row * p.row_step;
    const float* vectors =
        p.vectors.start + outer * p.vectors.outer_step + column / panel * p.panel_step;
    Index inner = p.inner;
    do {
      tile.add(scalars, p.row_step, vectors, last_at);
      scalars += p.scalars.inner_step;
      vectors += p.vectors.inner_step;
    } while (--inner > 0);
  } while (++outer < p.outer);
#pragma GCC unroll 24
  for (int i = 0; i < height * width; ++i) {
    const int v = i % width;
    finish(row + i / width, Chunk<true>{column + (v + 1 < width ? v * lanes : last), lanes},
           tile.sum(i / width, v));
  }
}

/// Takes the rows in tiles of about equal height.
template <int width, bool halved = false, int height = tallest(width, halved), class Finish>
HWY_INLINE void multiply_columns(const Products& p, Index column, const Finish& finish,
                                 Index row = 0) {
  // Shorter tiles would do the rest in as many passes once this fails.
  for (; p.rows - row > divide_up<Index>(p.rows - row, tallest(width, halved)) * (height - 1);
       row += height) {
    multiply_tile<height, width, halved>(p, row, column, finish);
  }
  if constexpr (height > 1) {
    if (row < p.rows) multiply_columns<width, halved, height - 1>(p, column, finish, row);
  }
}

/// The walk must not be empty, and the columns must fill a vector; if they do not fill the last,
/// that overlaps the one before it.
template <class Finish>
HWY_INLINE void multiply(const Products& p, const Finish& finish) {
  if (p.columns == lanes) return multiply_columns<1>(p, 0, finish);
  // A vector alone has too few sums to keep the processor busy, so an odd one joins the last two.
  const bool halved = p.columns % lanes == lanes / 2;
  for (Index column = 0; column + lanes < p.columns; column += panel) {
    const Index left = divide_up(p.columns - column, lanes);
    if (left == 3) {
      halved ? multiply_columns<3, true>(p, column, finish)
             : multiply_columns<3>(p, column, finish);
    } else {
      halved&& left == 2 ? multiply_columns<2, true>(p, column, finish)
                         : multiply_columns<2>(p, column, finish);
    }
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

/// c = a b, where both b and c have room for whole vectors. Each `panel` columns of b lie together,
/// a row after another, every `panel_step`.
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
  // A last vector that overlapped would be added twice.
  const Index columns = std::max(lanes, round_up(p.columns, slices == 1 ? lanes / 2 : lanes));
  for (Index slice = 0; slice < slices; ++slice) {
    const Range depth = share_of(p.depth, slice, slices);
    multiply({p.rows,
              columns,
              1,
              depth.size(),
              p.a.row_step,
              {p.a.start + depth.begin * p.a.column_step, 0, p.a.column_step},
              {p.b + depth.begin * panel, 0, panel},
              p.panel_step},
             [adds = slice > 0, c = p.c, step = p.c_step](Index row, auto chunk, Vector sum)
                 HWY_ATTR {
                   chunk.store(adds ? chunk.load(c + row * step) + sum : sum, c + row * step);
                 });
  }
}

}  // namespace lockstep::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
