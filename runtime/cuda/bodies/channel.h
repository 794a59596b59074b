#pragma once

#include "runtime/cuda/bodies/tiling.h"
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

/// What an item has of each of `count` matrices, and of a mask. A body is compiled for each count,
/// since a load behind a branch would wait for the one before it.
template <class A, int count>
struct Operands {
  static constexpr int depth = count == 1 ? 4 : 2;
  static constexpr int resident = sizeof(typename A::Stored) > 16 ? 2 : 3;

  Several<typename A::Stored, count> stored;
  unsigned bits;

  LOCKSTEP_PORTABLE static Operands load(const Several<Array, 3>& arrays, const std::uint8_t* mask,
                                         Index at) {
    Operands all;
    LOCKSTEP_UNROLL
    for (int i = 0; i < count; ++i) all.stored[i] = A::fetch(arrays[i], at);
    all.bits = count > 1 && mask != nullptr ? mask[static_cast<std::size_t>(at) / 8] : ~0U;
    return all;
  }

  LOCKSTEP_PORTABLE float first(int lane) const { return A::widen(stored[0], lane); }

  /// The sum of all but the first, where the mask is set.
  LOCKSTEP_PORTABLE float rest(int lane) const {
    float sum = 0;
    if constexpr (count > 1) sum = A::widen(stored[1], lane);
    if constexpr (count > 2) sum += A::widen(stored[2], lane);
    return (bits >> lane & 1U) != 0 ? sum : 0;
  }
};

/// Leaves a row for each group, with both sums of every channel. Its operands are x, dy and more of
/// dy. It starts from the end of the batch, which the op before it has left in the L2 cache, and so
/// leaves the start there for the op after it.
template <class A, int count>
struct PartialSumsBody {
  using In = Operands<A, count>;
  struct Shared {
    Several<float, Grid::threads * A::width> plain, products;
  };

  ChannelLayout layout;
  Tiling tiling;
  const StepState* state;  ///< Without it, no row is padding.
  double* partial;
  Several<Array, 3> operands;
  Array gated_dy;
  const std::uint8_t* mask;
  const float* center;

  /// Those that are not padding.
  LOCKSTEP_PORTABLE Range pixels_of(int block) const {
    const Range own = tiling.rows_of(block);
    const Index real = state != nullptr ? layout.real_pixels(*state) : layout.pixels();
    return {own.begin < real ? own.begin : real, own.end < real ? own.end : real};
  }
  /// The pivots are the block's first pixel. Sums with dy have none.
  LOCKSTEP_PORTABLE static bool pivots(Range pixels) { return count == 1 && pixels.size() > 0; }

  LOCKSTEP_PORTABLE void gather(Index turn, int thread, Shared& shared) const {
    const int block = tiling.blocks() - 1 - static_cast<int>(turn);
    const Strip strip = tiling.strip(block, thread);
    const Range pixels = pixels_of(block);
    const auto origin = pivots(pixels)
                            ? A::load(operands[0], pixels.begin * layout.channels + strip.column)
                            : read_or_zeros<A>(center, strip.column);
    typename A::Pack plain{};
    typename A::Pack products{};
    const Index padding = strip.walk<In::depth>(
        pixels.end * layout.channels, [&](Index at) { return In::load(operands, mask, at); },
        [&](Index at, const In& in) {
          typename A::Pack terms;
          for (int i = 0; i < A::width; ++i) {
            const float centered = in.first(i) - origin[i];
            terms[i] = count > 1 ? in.rest(i) : centered;
            plain[i] += terms[i];
            products[i] += terms[i] * centered;
          }
          if (count > 1 && gated_dy) A::store(gated_dy, at, terms);
        });
    if (count > 1 && gated_dy) strip.clear_from<A>(padding, gated_dy);
    for (int i = 0; i < A::width; ++i) {
      shared.plain[thread * A::width + i] = plain[i];
      shared.products[thread * A::width + i] = products[i];
    }
  }

  LOCKSTEP_PORTABLE void finish(Index turn, int thread, const Shared& shared) const {
    const int block = tiling.blocks() - 1 - static_cast<int>(turn);
    const Index channels = layout.channels;
    const Index channel = tiling.first_column(block) + thread;
    if (thread >= tiling.across * A::width || channel >= channels) return;
    const Range pixels = pixels_of(block);
    const float pivot = pivots(pixels) ? operands[0][pixels.begin * channels + channel] : 0;
    double plain = 0;
    double products = 0;
    for (int row = 0; row < tiling.down; ++row) {
      plain += shared.plain[row * tiling.across * A::width + thread];
      products += shared.products[row * tiling.across * A::width + thread];
    }
    const PartialSums sums{static_cast<float>(plain), static_cast<float>(products)};
    double* own = partial + tiling.group_of(block) * 2 * channels;
    own[channel] = sums.plain_about_zero(pivot, static_cast<double>(pixels.size()));
    own[channels + channel] = sums.squares_about_zero(pivot, static_cast<double>(pixels.size()));
  }
};

/// Its operands are x and the residual.
template <class A, int count>
struct AffineBody {
  using In = Operands<A, count>;
  static constexpr int resident = In::resident;

  ChannelLayout layout;
  Tiling tiling;
  bool relu;
  const StepState* state;
  Several<Array, 3> operands;
  const float *center, *scale, *shift;
  Array y;
  std::uint8_t* mask;

  LOCKSTEP_PORTABLE void operator()(Index item) const {
    const Strip strip = tiling.strip(item);
    const auto centers = read_or_zeros<A>(center, strip.column);
    const auto scales = A::read(scale, strip.column);
    const auto shifts = read_or_zeros<A>(shift, strip.column);
    const Index padding = strip.walk<In::depth>(
        layout.real_pixels(*state) * layout.channels,
        [&](Index at) { return In::load(operands, nullptr, at); },
        [&](Index at, const In& in) {
          typename A::Pack out;
          for (int i = 0; i < A::width; ++i) {
            out[i] = scalar::affine(in.first(i), centers[i], scales[i], shifts[i]);
            out[i] = scalar::rectified(relu, count > 1 ? out[i] + in.rest(i) : out[i]);
          }
          write(at, out);
        });
    for (Index at = padding; at < strip.end; at += strip.step) write(at, {});
  }

  LOCKSTEP_PORTABLE void write(Index at, const A::Pack& out) const {
    A::store(y, at, out);
    if (mask == nullptr) return;
    unsigned bits = 0;
    for (int i = 0; i < A::width; ++i) bits |= (out[i] > 0 ? 1U : 0U) << i;
    mask[static_cast<std::size_t>(at) / 8] = static_cast<std::uint8_t>(bits);
  }
};

/// Its operands are x and dy.
template <class A>
struct NormBackwardBody {
  using In = Operands<A, 2>;
  static constexpr int resident = In::resident;

  NormSlopes slopes;
  Tiling tiling;
  Several<Array, 3> operands;
  const std::uint8_t* mask;
  const float *center, *scale;
  Array dx;

  LOCKSTEP_PORTABLE void operator()(Index item) const {
    const Strip strip = tiling.strip(item);
    const auto centers = A::read(center, strip.column);
    const auto offsets = A::read(slopes.offset, strip.column);
    const auto gains = A::read(slopes.slope, strip.column);
    const auto scales = A::read(scale, strip.column);
    const Index padding = strip.walk<In::depth>(
        slopes.layout.real_pixels(*slopes.state) * slopes.layout.channels,
        [&](Index at) { return In::load(operands, mask, at); },
        [&](Index at, const In& in) {
          typename A::Pack out;
          for (int i = 0; i < A::width; ++i) {
            out[i] = scalar::norm_gradient(in.first(i) - centers[i], in.rest(i), offsets[i],
                                           gains[i], scales[i]);
          }
          A::store(dx, at, out);
        });
    strip.clear_from<A>(padding, dx);
  }
};

}  // namespace lockstep::cuda
