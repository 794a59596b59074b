#pragma once

#include <algorithm>

#include "runtime/cuda/bodies/access.h"
#include "runtime/cuda/grid.h"
#include "runtime/math/channel.h"
#include "runtime/math/scalar.h"

// The bodies that sum over, or scale, the columns of a matrix with a row per pixel. One with a mask
// is always Wide, so that an item is a whole byte of it.
namespace lockstep::cuda {

/// Adds up the rows of a short matrix. A block takes eight columns.
template <class From, class To>
struct FoldBody {
  static constexpr int across = 8;
  static constexpr int down = Grid::threads / across;
  using Shared = Several<double, Grid::threads>;

  Index rows, stride, columns;
  From x;
  To* sums;

  static Blocks blocks(Index width) { return {divide_up<Index>(width, across)}; }

  LOCKSTEP_PORTABLE void gather(Index block, int thread, Shared& shared) const {
    const Index column = block * across + thread % across;
    double sum = 0;
    for (Index row = thread / across; row < rows && column < columns; row += down) {
      sum += x[row * stride + column];
    }
    shared[thread] = sum;
  }

  LOCKSTEP_PORTABLE void finish(Index block, int thread, const Shared& shared) const {
    const Index column = block * across + thread;
    if (thread >= across || column >= columns) return;
    double sum = 0;
    for (int row = 0; row < down; ++row) sum += shared[row * across + thread];
    sums[column] = static_cast<To>(sum);
  }
};

/// How blocks share a tall matrix: each takes `across` items of every `groups`-th run of `down`
/// rows.
struct Tiling {
  int across, down;
  Index tiles, groups;

  Tiling(Index rows, Index items_per_row)
      : across(static_cast<int>(items_per_row < 32 ? items_per_row : 32)),
        down(Grid::threads / across),
        tiles(divide_up<Index>(items_per_row, across)) {
    // Enough blocks to fill a GPU, each thread with a few rows but not so many that fp32 suffers.
    const auto runs = divide_up<Index>(rows, down);
    groups = std::clamp(divide_up<Index>(1024, tiles), divide_up<Index>(runs, 256),
                        divide_up<Index>(runs, 4));
  }
};

template <class A>
LOCKSTEP_PORTABLE A::Pack gated(typename A::Pack dy, const std::uint8_t* mask, Index at) {
  const unsigned bits = mask != nullptr ? mask[at / 8] : ~0U;
  for (int i = 0; i < A::width; ++i) dy[i] = (bits >> i & 1U) != 0 ? dy[i] : 0;
  return dy;
}

/// Leaves a row for each group, with both sums of every channel.
template <class A>
struct PartialSumsBody {
  struct Shared {
    Several<float, Grid::threads * A::width> plain, products;
    Several<int, Grid::threads> counts;
  };

  ChannelLayout layout;
  Tiling tiling;
  const StepState* state;  ///< Without it, no row is padding.
  double* partial;
  Array x;
  Array dy{}, more_dy{}, gated_dy{};
  const std::uint8_t* mask = nullptr;
  const float* center = nullptr;

  LOCKSTEP_PORTABLE Index real_pixels() const {
    return state != nullptr ? layout.real_pixels(*state) : layout.pixels();
  }
  LOCKSTEP_PORTABLE Index first_pixel(Index block) const {
    return block / tiling.tiles * tiling.down;
  }
  LOCKSTEP_PORTABLE Index first_channel(Index block) const {
    return block % tiling.tiles * tiling.across * A::width;
  }
  /// The pivots are the block's first pixel. Sums with dy have none.
  LOCKSTEP_PORTABLE bool pivots(Index block) const {
    return !dy && first_pixel(block) < real_pixels();
  }

  LOCKSTEP_PORTABLE void gather(Index block, int thread, Shared& shared) const {
    const Index channels = layout.channels;
    const Index channel = first_channel(block) + Index{thread % tiling.across} * A::width;
    if (channel >= channels || thread / tiling.across >= tiling.down) return;

    const auto origin = pivots(block) ? A::load(x, first_pixel(block) * channels + channel)
                                      : read_or_zeros<A>(center, channel);
    const Index step = tiling.groups * tiling.down * channels;
    const Index end = real_pixels() * channels;
    Index at = (first_pixel(block) + thread / tiling.across) * channels + channel;
    typename A::Pack plain{};
    typename A::Pack products{};
    int count = 0;
    for (; at < end; at += step, ++count) {
      const auto values = A::load(x, at);
      auto gradients = load_or_zeros<A>(dy, at);
      const auto more = load_or_zeros<A>(more_dy, at);
      for (int i = 0; i < A::width; ++i) gradients[i] += more[i];
      gradients = gated<A>(gradients, mask, at);
      if (gated_dy) A::store(gated_dy, at, gradients);
      for (int i = 0; i < A::width; ++i) {
        const float b = values[i] - origin[i];
        const float a = dy ? gradients[i] : b;
        plain[i] += a;
        products[i] += a * b;
      }
    }
    for (; gated_dy && at < layout.pixels() * channels; at += step) A::store(gated_dy, at, {});

    shared.counts[thread] = count;
    for (int i = 0; i < A::width; ++i) {
      shared.plain[thread * A::width + i] = plain[i];
      shared.products[thread * A::width + i] = products[i];
    }
  }

  LOCKSTEP_PORTABLE void finish(Index block, int thread, const Shared& shared) const {
    const Index channels = layout.channels;
    const Index channel = first_channel(block) + thread;
    if (thread >= tiling.across * A::width || channel >= channels) return;
    const float pivot = pivots(block) ? x[first_pixel(block) * channels + channel] : 0;
    double plain = 0;
    double products = 0;
    for (int row = 0; row < tiling.down; ++row) {
      const int at = row * tiling.across * A::width + thread;
      const PartialSums sums{shared.plain[at], shared.products[at]};
      plain += sums.plain_about_zero(pivot, shared.counts[at / A::width]);
      products += sums.squares_about_zero(pivot, shared.counts[at / A::width]);
    }
    double* own = partial + block / tiling.tiles * 2 * channels;
    own[channel] = plain;
    own[channels + channel] = products;
  }
};

template <class A>
struct AffineBody {
  ChannelLayout layout;
  bool relu;
  const StepState* state;
  Array x, residual;
  const float *center, *scale, *shift;
  Array y;
  std::uint8_t* mask;

  LOCKSTEP_PORTABLE void operator()(Index item) const {
    const Index at = item * A::width;
    typename A::Pack out{};
    unsigned bits = 0;
    if (at < layout.real_pixels(*state) * layout.channels) {
      const Index c = at % layout.channels;
      const auto values = A::load(x, at);
      const auto added = load_or_zeros<A>(residual, at);
      const auto centers = read_or_zeros<A>(center, c);
      const auto scales = A::read(scale, c);
      const auto shifts = read_or_zeros<A>(shift, c);
      for (int i = 0; i < A::width; ++i) {
        out[i] = scalar::rectified(
            relu, scalar::affine(values[i], centers[i], scales[i], shifts[i]) + added[i]);
        bits |= (out[i] > 0 ? 1U : 0U) << i;
      }
    }
    A::store(y, at, out);
    if (mask != nullptr) mask[item] = static_cast<std::uint8_t>(bits);
  }
};

template <class A>
struct NormBackwardBody {
  NormSlopes slopes;
  Array x, dy;
  const std::uint8_t* mask;
  const float *center, *scale;
  Array dx;

  LOCKSTEP_PORTABLE void operator()(Index item) const {
    const ChannelLayout& layout = slopes.layout;
    const Index at = item * A::width;
    typename A::Pack out{};
    if (at < layout.real_pixels(*slopes.state) * layout.channels) {
      const Index c = at % layout.channels;
      const auto values = A::load(x, at);
      const auto gradients = gated<A>(A::load(dy, at), mask, at);
      const auto centers = A::read(center, c);
      const auto offsets = A::read(slopes.offset, c);
      const auto gains = A::read(slopes.slope, c);
      const auto scales = A::read(scale, c);
      for (int i = 0; i < A::width; ++i) {
        out[i] = scalar::norm_gradient(values[i] - centers[i], gradients[i], offsets[i], gains[i],
                                       scales[i]);
      }
    }
    A::store(dx, at, out);
  }
};

}  // namespace lockstep::cuda
