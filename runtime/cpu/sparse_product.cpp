// A row of sums stays in registers, and each nonzero of a adds a row of a panel of b to it. That
// takes a load for each multiplication, which the L1 cache can just supply.
#include "runtime/cpu/sparse_product.h"

#include <array>
#include <bit>

#include "runtime/cpu/lookahead.h"
#include "runtime/cpu/sparse_plan.h"
#include "runtime/cpu/split.h"

// clang-format off
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "runtime/cpu/sparse_product.cpp"
#include <hwy/foreach_target.h>
#include "runtime/cpu/blocks-inl.h"
#include "runtime/cpu/products-inl.h"
// clang-format on

HWY_BEFORE_NAMESPACE();
namespace lockstep::cpu::HWY_NAMESPACE {
namespace {

constexpr Index slice = SparsePlan::slice;
constexpr int most_vectors = std::min<Index>(12, SparsePlan::widest / lanes);

SparsePlan plan_of(const SparseProduct& product) { return {product, lanes, most_vectors}; }

/// Some rows of a, for a slice of the depth.
struct Slice {
  const float* values;
  const Nonzeros* nonzeros;
  Index step, rows, depth;
  Index nonzero_count;
};

Slice pack_slice(const SparseProduct& product, const Addresses& at, Range rows, Range depths,
                 Index place, const SparseScratch& scratch) {
  Block values{scratch.a + place * SparseScratch::slice_size, slice};
  Nonzeros* nonzeros = scratch.nonzeros + place * SparsePlan::block_rows;
  if (const Matrix& a = product.a; a.plain() && !a.transposed && depths.size() == slice) {
    values = {at.of(a.view) + rows.begin * a.channels + depths.begin, a.channels};
  } else {
    pack(a, at.of(a.view), rows, depths, values, scratch.spare);
  }
  const Nonzeros used = ~Nonzeros{0} >> (slice - depths.size());
  Index count = 0;
  for (Index row = 0; row < rows.size(); ++row) {
    Nonzeros zeros = 0;
    for (Index i = 0; i < slice; i += lanes) {
      const Vector some = hn::LoadU(floats, values.row(row) + i);
      zeros |= hn::BitsFromMask(floats, some == hn::Zero(floats)) << i;
    }
    nonzeros[row] = ~zeros & used;
    count += std::popcount(nonzeros[row]);
  }
  return {values.start, nonzeros, values.step, rows.size(), depths.size(), count};
}

/// A slice of the depth of one panel of b, whose rows then lie together.
void pack_panel(const SparseProduct& product, const SparsePlan& plan, const Addresses& at,
                Index panel, Range depths, float* out) {
  const Block block{out, plan.padded_columns(panel).size()};
  for (Index i = 0; plan.columns(panel).size() < block.step && i < depths.size(); ++i) {
    hn::Store(hn::Zero(floats), floats, block.row(i + 1) - lanes);
  }
  pack(product.b, at.of(product.b.view), depths, plan.columns(panel), block, nullptr);
}

template <int width>
void multiply_nonzeros(const Slice a, const float* b, bool adds, Block to, Lookahead& ahead) {
  float* c = to.start;
  const float* values = a.values;
  for (Index row = 0; row < a.rows; ++row, values += a.step, c += to.step) {
    ahead.turn();
    std::array<Vector, width> sums;
    for (Vector& sum : sums) sum = hn::Zero(floats);
    for (Nonzeros left = a.nonzeros[row]; left != 0; left &= left - 1) {
      const std::size_t i = hwy::Num0BitsBelowLS1Bit_Nonzero64(left);
      const Vector value = hn::Set(floats, values[i]);
      const float* from = b + i * width * lanes;
#pragma GCC unroll 12
      for (int v = 0; v < width; ++v) {
        sums[v] = hn::MulAdd(value, hn::Load(floats, from + v * lanes), sums[v]);
      }
    }
#pragma GCC unroll 12
    for (int v = 0; v < width; ++v) {
      hn::StoreU(adds ? hn::LoadU(floats, c + v * lanes) + sums[v] : sums[v], floats,
                 c + v * lanes);
    }
  }
}

/// c (+)= a b, where the rows of b have `width` floats.
HWY_NOINLINE void multiply_slice(const Slice& a, const float* b, Index width, bool adds, Block c,
                                 Lookahead& ahead) {
  static constexpr auto sparse =
      by_width<most_vectors>([](auto fixed) { return &multiply_nonzeros<fixed>; });
  // A nonzero takes one load more than it has products, and fewer than 8 sums wait for each other.
  const Index vectors = width / lanes;
  if (a.nonzero_count * std::max<Index>(8, vectors + 1) * 25 < a.rows * a.depth * vectors * 24) {
    sparse[vectors - 1](a, b, adds, c, ahead);
    return;
  }
  multiply({a.rows, width, 1, a.depth, a.step, {a.values, 0, 1}, {b, 0, width}, panel, &ahead},
           [=](Index row, auto chunk, Vector sum)
               HWY_ATTR { chunk.store(adds ? chunk.load(c.row(row)) + sum : sum, c.row(row)); });
  ahead.finish();
}

/// Where a tile goes, and which of the blocks of the depth it comes from.
struct Place {
  Range rows, columns;
  bool first, last;
};

void store_tile(const SparseProduct& product, const Addresses& at, Place place, Block tile,
                float* spare, float* c) {
  if (!product.c.plain()) {
    scatter(product.c, c, place.rows, place.columns, tile);
    return;
  }
  if (product.c.transposed) {
    const Block turned{spare, round_up(place.rows.size(), lanes)};
    transpose(tile.start, tile.step, place.rows.size(), place.columns.size(), turned);
    std::swap(place.rows, place.columns);
    tile = turned;
  }
  const Index count = place.columns.size();
  const float* bias = at.of(product.bias.part(place.columns));
  const float* residual = at.of(product.residual);
  const bool relu = product.relu;
  const bool finishes = place.last && product.finishes();
  for (Index i = 0; i < place.rows.size(); ++i) {
    const Index start = (place.rows.begin + i) * product.c.channels + place.columns.begin;
    float* sums = tile.row(i);
    if (!finishes) {
      place.first ? copy_run(sums, count, c + start) : add_run(sums, count, c + start);
      continue;
    }
    if (!place.first) add_run(c + start, count, sums);
    cover_with_chunks(count, [=](auto chunk) HWY_ATTR {
      const Vector sum =
          chunk.load(sums) + chunk.load_or_zero(bias) + chunk.load_or_zero(residual, start);
      chunk.store(rectified(relu, sum), c + start);
    });
  }
}

/// One thread's part of a product.
struct Worker {
  void run() {
    if (!product.c.plain()) {
      const Index sample = product.c.window.input().area() * product.c.channels;
      std::fill_n(c + own.rows.begin / plan.row_unit * sample,
                  own.rows.size() / plan.row_unit * sample, 0.0F);
    }
    for_each_part(own.depths, SparsePlan::block_depth, false, [&](Range depths) HWY_ATTR {
      for_each_part(own.rows, SparsePlan::block_rows, true, [&](Range rows) HWY_ATTR {
        for (Index i = 0; i * slice < depths.size(); ++i) {
          slices[i] = pack_slice(product, at, rows, slice_of(depths, i), i, scratch);
        }
        for (Index panel = own.panels.begin; panel < own.panels.end; ++panel) {
          make_tile(rows, depths, panel);
        }
      });
    });
  }

  static Range slice_of(Range depths, Index i) {
    return {depths.begin + i * slice, std::min(depths.end, depths.begin + (i + 1) * slice)};
  }

  bool packs_b(Range rows) const { return !product.packed && rows.begin == own.rows.begin; }

  float* b_at(Range depths, Index panel, Index i) const {
    const Range columns = plan.padded_columns(panel);
    const Index within = i * slice * columns.size();
    if (product.packed) {
      return at.of(product.packed) + columns.begin * plan.k + depths.begin * columns.size() +
             within;
    }
    if (!plan.reuses_b()) return scratch.b;
    return scratch.b +
           (columns.begin - plan.padded_columns(own.panels.begin).begin) * depths.size() + within;
  }

  /// What the work after slice `i` of a tile will read or write.
  Lookahead after(Range rows, Range depths, Index panel, Index i) const {
    Lookahead ahead(rows.size());
    const bool ends = slice_of(depths, i).end == depths.end;
    if (const Index next = ends ? panel + 1 : panel; next < own.panels.end) {
      const Index j = ends ? 0 : i + 1;
      const Range columns = plan.columns(next);
      if (packs_b(rows)) {
        ahead.add(product.b, at.of(product.b.view), slice_of(depths, j), columns);
      } else if (product.packed) {
        const Index width = plan.padded_columns(next).size();
        ahead.add(b_at(depths, next, j), width, slice_of(depths, j).size(), width);
      }
    }
    if (ends) {
      if (!in_place(panel)) ahead.add(product.c, c, rows, plan.columns(panel));
      ahead.add(product.c, at.of(product.residual), rows, plan.columns(panel));
    }
    if (panel + 1 == own.panels.end) {
      const bool deeper = rows.end == own.rows.end;
      const Index first = deeper ? own.rows.begin : rows.end;
      ahead.add(product.a, at.of(product.a.view),
                {first, std::min(own.rows.end, first + rows.size())},
                slice_of(deeper ? Range{depths.end, own.depths.end} : depths, i));
    }
    return ahead;
  }

  /// Whether a tile's sums are gathered in c itself.
  bool in_place(Index panel) const {
    return product.c.plain() && !product.c.transposed && !product.finishes() &&
           plan.padded_columns(panel).end <= plan.n;
  }

  void make_tile(Range rows, Range depths, Index panel) const {
    const Index width = plan.padded_columns(panel).size();
    const Place place{rows, plan.columns(panel), depths.begin == own.depths.begin,
                      depths.end == own.depths.end};
    const bool direct = in_place(panel);
    const Block tile = direct ? Block{c + rows.begin * plan.n + place.columns.begin, plan.n}
                              : Block{scratch.tile, width};
    for (Index i = 0; i * slice < depths.size(); ++i) {
      float* b = b_at(depths, panel, i);
      if (packs_b(rows)) pack_panel(product, plan, at, panel, slice_of(depths, i), b);
      Lookahead ahead = after(rows, depths, panel, i);
      multiply_slice(slices[i], b, width, i > 0 || (direct && !place.first), tile, ahead);
    }
    if (!direct) store_tile(product, at, place, tile, scratch.spare, c);
  }

  const SparseProduct& product;
  const SparsePlan& plan;
  const Addresses& at;
  SparseShare own;
  SparseScratch scratch;
  float* c;
  std::array<Slice, SparseScratch::most_slices> slices{};
};

// NOLINTBEGIN(readability-non-const-parameter): the worker writes through it.
void product_loop(const SparseProduct& product, const SparsePlan& plan, const Addresses& at,
                  const SparseShare& own, const SparseScratch& scratch, float* c) {
  Worker{product, plan, at, own, scratch, c}.run();
}
// NOLINTEND(readability-non-const-parameter)

}  // namespace
}  // namespace lockstep::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace lockstep::cpu {

HWY_EXPORT(plan_of);
HWY_EXPORT(pack_panel);
HWY_EXPORT(product_loop);

Kernel prepare_sparse(const SparseProduct& product) {
  const SparsePlan plan = HWY_DYNAMIC_DISPATCH(plan_of)(product);
  const Index own_size = SparseScratch::size + (product.packed ? 0 : plan.own_b_size());
  return summed_over_parts(
      product.c.view, plan.depth_parts, own_size,
      [=, loop = HWY_DYNAMIC_POINTER(product_loop)](const Addresses& at, const auto& partial) {
        run_parts(plan.parts(), [&](int part) {
          loop(product, plan, at, plan.share(part),
               SparseScratch(at.seen_by(part).scratch_floats()), partial(plan.depth_part(part)));
        });
      });
}

std::size_t packed_bytes(const SparseProduct& product) {
  const SparsePlan plan = HWY_DYNAMIC_DISPATCH(plan_of)(product);
  return plan.vectors() * plan.lanes * plan.k * sizeof(float);
}

Kernel prepare_packing(const SparseProduct& product) {
  const SparsePlan plan = HWY_DYNAMIC_DISPATCH(plan_of)(product);
  return on_threads(0, 0, [=, pack = HWY_DYNAMIC_POINTER(pack_panel)](const Addresses& at) {
    run_parts(static_cast<int>(plan.panels), [&](int panel) {
      pack(product, plan, at, panel, {0, plan.k},
           at.of(product.packed) + plan.padded_columns(panel).begin * plan.k);
    });
  });
}

}  // namespace lockstep::cpu
#endif
