// A row of sums stays in registers, and each nonzero of a adds a row of a panel of b to it. That
// takes a load for each multiplication, which the L1 cache can just supply.
#include "runtime/cpu/sparse_product.h"

#include <array>
#include <bit>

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
  Index rows, depth;
  bool dense;  ///< Too few are zero to repay the extra loads.
};

Slice pack_slice(const SparseProduct& product, const Addresses& at, Range rows, Range depths,
                 Index place, const SparseScratch& scratch) {
  const Block values{scratch.a + place * SparseScratch::slice_size, slice};
  Nonzeros* nonzeros = scratch.nonzeros + place * SparsePlan::block_rows;
  pack(product.a, at.of(product.a.view), rows, depths, values, scratch.spare);
  const Nonzeros used = ~Nonzeros{0} >> (slice - depths.size());
  Index count = 0;
  for (Index row = 0; row < rows.size(); ++row) {
    Nonzeros zeros = 0;
    for (Index i = 0; i < slice; i += lanes) {
      const Vector some = hn::Load(floats, values.row(row) + i);
      zeros |= hn::BitsFromMask(floats, some == hn::Zero(floats)) << i;
    }
    nonzeros[row] = ~zeros & used;
    count += std::popcount(nonzeros[row]);
  }
  return {values.start, nonzeros, rows.size(), depths.size(),
          8 * count > 7 * rows.size() * depths.size()};
}

/// Each panel's rows lie together, at its first column times the depth.
void pack_panels(const SparseProduct& product, const SparsePlan& plan, const Addresses& at,
                 Range panels, Range depths, float* out) {
  // A few rows at a time, which the prefetcher can follow.
  const Index most = product.b.transposed ? depths.size() : 32;
  for_each_part(depths, most, false, [&](Range some) HWY_ATTR {
    float* to = out;
    for (Index panel = panels.begin; panel < panels.end; ++panel) {
      const Index width = plan.padded_columns(panel).size();
      const Block block{to + (some.begin - depths.begin) * width, width};
      for (Index i = 0; plan.columns(panel).size() < width && i < some.size(); ++i) {
        hn::Store(hn::Zero(floats), floats, block.row(i + 1) - lanes);
      }
      pack(product.b, at.of(product.b.view), some, plan.columns(panel), block, nullptr);
      to += depths.size() * width;
    }
  });
}

template <int width>
void multiply_nonzeros(const Slice& a, const float* b, bool adds, float* c) {
  const float* values = a.values;
  for (Index row = 0; row < a.rows; ++row, values += slice, c += width * lanes) {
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
      hn::Store(adds ? hn::Load(floats, c + v * lanes) + sums[v] : sums[v], floats, c + v * lanes);
    }
  }
}

template <int... widths>
constexpr auto by_width(std::integer_sequence<int, widths...> /*all*/) {
  return std::array{&multiply_nonzeros<widths + 1>...};
}

/// c (+)= a b, where the rows of b and of c have `width` floats.
HWY_NOINLINE void multiply_slice(const Slice& a, const float* b, Index width, bool adds, float* c) {
  static constexpr auto sparse = by_width(std::make_integer_sequence<int, most_vectors>());
  if (!a.dense && width > 2 * lanes) return sparse[width / lanes - 1](a, b, adds, c);
  multiply({a.rows, width, 1, a.depth, slice, {a.values, 0, 1}, {b, 0, width}},
           [=](Index row, auto chunk, Vector sum) HWY_ATTR {
             chunk.store(adds ? chunk.load(c + row * width) + sum : sum, c + row * width);
           });
}

/// Where a tile goes, and which of the blocks of the depth it comes from.
struct Place {
  Range rows, columns;
  bool first, last;
};

void store_tile(const SparseProduct& product, const Addresses& at, Place place, Block tile,
                float* spare, float* c) {
  if (!product.c.plain()) return scatter(product.c, c, place.rows, place.columns, tile);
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
  const bool finishes = place.last && (bias != nullptr || residual != nullptr || relu);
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

void product_loop(const SparseProduct& product, const SparsePlan& plan, const Addresses& at,
                  const SparseShare& own, const SparseScratch& scratch, float* c) {
  if (!product.c.plain()) {
    const Index sample = product.c.window.input().area() * product.c.channels;
    std::fill_n(c + own.rows.begin / plan.row_unit * sample,
                own.rows.size() / plan.row_unit * sample, 0.0F);
  }
  const Index first_column = plan.padded_columns(own.panels.begin).begin;
  for_each_part(own.depths, SparsePlan::block_depth, false, [&](Range depths) HWY_ATTR {
    if (!product.packed) pack_panels(product, plan, at, own.panels, depths, scratch.b);
    for_each_part(own.rows, SparsePlan::block_rows, true, [&](Range rows) HWY_ATTR {
      std::array<Slice, SparseScratch::most_slices> slices{};
      Index count = 0;
      for_each_part(depths, slice, false, [&](Range some) HWY_ATTR {
        slices[count] = pack_slice(product, at, rows, some, count, scratch);
        ++count;
      });
      for (Index panel = own.panels.begin; panel < own.panels.end; ++panel) {
        const Range columns = plan.padded_columns(panel);
        const Index width = columns.size();
        const float* b = product.packed
                             ? at.of(product.packed) + columns.begin * plan.k + depths.begin * width
                             : scratch.b + (columns.begin - first_column) * depths.size();
        for (Index i = 0; i < count; ++i) {
          multiply_slice(slices[i], b + i * slice * width, width, i > 0, scratch.tile);
        }
        const Place place{rows, plan.columns(panel), depths.begin == own.depths.begin,
                          depths.end == own.depths.end};
        store_tile(product, at, place, {scratch.tile, width}, scratch.spare, c);
      }
    });
  });
}

}  // namespace
}  // namespace lockstep::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace lockstep::cpu {

HWY_EXPORT(plan_of);
HWY_EXPORT(pack_panels);
HWY_EXPORT(product_loop);

Kernel prepare_sparse(const SparseProduct& product) {
  const SparsePlan plan = HWY_DYNAMIC_DISPATCH(plan_of)(product);
  const Index own_size =
      SparseScratch::size + (product.packed ? 0 : round_up<Index>(plan.own_b_size(), 16));
  return summed_over_parts(
      product.c.view, plan.depth_parts, plan.parts() * own_size * sizeof(float),
      [=, loop = HWY_DYNAMIC_POINTER(product_loop)](const Addresses& at, const auto& partial) {
        run_parts(plan.parts(), [&](int part) {
          loop(product, plan, at, plan.share(part),
               SparseScratch(reinterpret_cast<float*>(at.workspace) + part * own_size),
               partial(plan.depth_part(part)));
        });
      });
}

std::size_t packed_bytes(const SparseProduct& product) {
  const SparsePlan plan = HWY_DYNAMIC_DISPATCH(plan_of)(product);
  return plan.vectors() * plan.lanes * plan.k * sizeof(float);
}

Kernel prepare_packing(const SparseProduct& product) {
  const SparsePlan plan = HWY_DYNAMIC_DISPATCH(plan_of)(product);
  return on_threads(0, [=, pack = HWY_DYNAMIC_POINTER(pack_panels)](const Addresses& at) {
    run_parts(static_cast<int>(plan.panels), [&](int panel) {
      pack(product, plan, at, {panel, panel + 1}, {0, plan.k},
           at.of(product.packed) + plan.padded_columns(panel).begin * plan.k);
    });
  });
}

}  // namespace lockstep::cpu
#endif
