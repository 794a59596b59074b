// Max pooling passes each gradient to one output of the convolution. A filter's gradient is then
// the sum of the windows under its winners, which are read in place, a row of the window at a time.
#include <array>
#include <vector>

#include "runtime/cpu/onednn.h"
#include "runtime/cpu/split.h"

// clang-format off
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "runtime/cpu/pooled_convolution.cpp"
#include <hwy/foreach_target.h>
#include "runtime/cpu/products-inl.h"
// clang-format on

HWY_BEFORE_NAMESPACE();
namespace lockstep::cpu::HWY_NAMESPACE {
namespace {

constexpr int most_vectors = 10;

/// Offsets in a padded sample, in floats.
struct Places {
  explicit Places(const PooledConvWeights& op)
      : channels(op.conv.in_channels),
        run(op.conv.window.x.kernel * channels),
        line((op.conv.window.x.input + Index{2} * op.conv.window.x.padding) * channels),
        size((op.conv.window.y.input + Index{2} * op.conv.window.y.padding) * line + lanes) {
    const auto window_at = [&](Index y, Index x) {
      return y * op.conv.window.y.stride * line + x * op.conv.window.x.stride * channels;
    };
    const auto& [down, across] = op.pool.window;
    for (Index i = 0; i < op.pool.window.output().area(); ++i) {
      pools.push_back(window_at(down.start(i / across.output), across.start(i % across.output)));
    }
    for (Index i = 0; i < op.pool.window.kernel().area(); ++i) {
      cells.push_back(window_at(i / across.kernel, i % across.kernel));
    }
    for (Index y = 0; y < op.conv.window.y.kernel; ++y) {
      for (Index x = 0; x < run; x += lanes) vectors.push_back(y * line + x);
    }
  }

  /// Of a filter's sums, whose rows are whole vectors.
  Index filter_size() const { return std::ssize(vectors) * lanes; }

  Index channels, run, line, size;
  /// Of each window of the pooling, of each cell in one, and of each vector of a filter.
  std::vector<Index> pools{}, cells{}, vectors{};
};

/// Some pooled pixels of one sample.
struct Winners {
  const float *picture, *dy;
  const WindowCell* cells;
  Range pixels;
  Index filters;
};

/// Adds to `width` vectors of each filter's sums, from `first`.
template <int width>
void add_windows(const Places& places, const Winners& all, Index first, float* sums) {
  std::array<const float*, width> starts{};
  for (int v = 0; v < width; ++v) starts[v] = all.picture + places.vectors[first + v];
  const Index *pools = places.pools.data(), *cells = places.cells.data();
  for (Index filter = 0; filter < all.filters; ++filter) {
    std::array<Vector, width> own;
    for (Vector& sum : own) sum = hn::Zero(floats);
    for (Index pixel = all.pixels.begin; pixel < all.pixels.end; ++pixel) {
      const Index at = pixel * all.filters + filter;
      const Index window = pools[pixel] + cells[all.cells[at]];
      const Vector dy = hn::Set(floats, all.dy[at]);
#pragma GCC unroll 10
      for (int v = 0; v < width; ++v)
        own[v] = hn::MulAdd(dy, hn::LoadU(floats, starts[v] + window), own[v]);
    }
    float* to = sums + filter * places.filter_size() + first * lanes;
#pragma GCC unroll 10
    for (int v = 0; v < width; ++v)
      hn::Store(hn::Load(floats, to + v * lanes) + own[v], floats, to + v * lanes);
  }
}

void pooled_loop(const PooledConvWeights& op, const Places& places, const Addresses& at, Range own,
                 float* sums, float* dweight) {
  static constexpr auto add =
      by_width<most_vectors>([](auto fixed) { return &add_windows<fixed>; });
  const auto& [down, across] = op.conv.window;
  const Index filters = op.conv.out_channels;
  const Index pixels = std::ssize(places.pools);
  const Index row_size = across.input * places.channels;
  float* picture = sums + filters * places.filter_size();
  std::fill(sums, picture + places.size, 0.0F);
  for (Index sample = own.begin / pixels; sample * pixels < own.end; ++sample) {
    for (Index y = 0; y < down.input; ++y) {
      std::copy_n(at.of(op.x) + (sample * down.input + y) * row_size, row_size,
                  picture + (y + down.padding) * places.line + across.padding * places.channels);
    }
    const Index start = sample * pixels * filters;
    const Range within{std::max<Index>(0, own.begin - sample * pixels),
                       std::min(pixels, own.end - sample * pixels)};
    // A block's gradients stay in the L1 cache while the filters pass over them.
    for_each_part(within, std::max<Index>(32, 3072 / filters), true, [&](Range some) HWY_ATTR {
      const Winners winners{picture, at.of(op.dy) + start, at.of<WindowCell>(op.cells) + start,
                            some, filters};
      for_each_part({0, std::ssize(places.vectors)}, most_vectors, true,
                    [&](Range vectors) HWY_ATTR {
                      add[vectors.size() - 1](places, winners, vectors.begin, sums);
                    });
    });
  }
  for (Index row = 0; row < filters * down.kernel; ++row) {
    std::copy_n(sums + row * round_up(places.run, lanes), places.run, dweight + row * places.run);
  }
}

Kernel pooled_kernel(const PooledConvWeights& op) {
  const Places places(op);
  const int parts = threads_for(op.dy.count());
  const Index pixels = op.dy.count() / op.conv.out_channels;
  const Index own_size = op.conv.out_channels * places.filter_size() + places.size;
  return summed_over_parts(op.dweight, parts, own_size,
                           [=](const Addresses& at, const auto& partial) {
                             run_parts(parts, [&](int part) {
                               pooled_loop(op, places, at, share_of(pixels, part, parts),
                                           at.seen_by(part).scratch_floats(), partial(part));
                             });
                           });
}

}  // namespace
}  // namespace lockstep::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace lockstep::cpu {

HWY_EXPORT(pooled_kernel);

Kernel prepare(const PooledConvWeights& op) {
  return op.x.type == DataType::float32 ? HWY_DYNAMIC_DISPATCH(pooled_kernel)(op)
                                        : through_fp32(op);
}

}  // namespace lockstep::cpu
#endif
