// Max pooling passes each gradient to one output of the convolution. A filter's gradient is then
// the sum of the windows under its winners.
#include <array>
#include <vector>

#include "runtime/cpu/onednn.h"
#include "runtime/cpu/split.h"

// clang-format off
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "runtime/cpu/pooled_convolution.cpp"
#include <hwy/foreach_target.h>
#include "runtime/cpu/blocks-inl.h"
#include "runtime/cpu/products-inl.h"
// clang-format on

HWY_BEFORE_NAMESPACE();
namespace lockstep::cpu::HWY_NAMESPACE {
namespace {

constexpr int most_vectors = 12;

/// The inputs under a few rows of the pooling. Each column of the convolution's outputs has a strip
/// of them, in which a row is whole vectors, so that any window lies together and is aligned.
/// Sizes are in floats.
struct Band {
  explicit Band(const PooledConvWeights& op)
      : run(Index{op.conv.window.x.kernel} * op.conv.in_channels),
        row(round_up(run, lanes)),
        window(op.conv.window.y.kernel * row) {
    const Axis conv = op.conv.window.y;
    const auto& [down, across] = op.pool.window;
    // So many gradients, and their windows, stay in the L1 cache while the filters pass over them.
    pixels = std::max<Index>(32, 1536 / op.conv.out_channels);
    rows = std::clamp<Index>(pixels / across.output, 1, down.output);
    strip = (((rows - 1) * down.stride + down.kernel - 1) * conv.stride + conv.kernel) * row;
    const auto window_at = [&](Index y, Index x) { return x * strip + y * conv.stride * row; };
    for (Index i = 0; i < rows * across.output; ++i) {
      pools.push_back(window_at(i / across.output * down.stride, across.start(i % across.output)));
    }
    for (Index i = 0; i < op.pool.window.kernel().area(); ++i) {
      cells.push_back(window_at(i / across.kernel, i % across.kernel));
    }
  }

  Index run, row, window, strip = 0;
  Index rows = 0, pixels = 0;  ///< Of the pooling's output: in a band, and taken at a time.
  /// The offset of each window of the pooling, and of each cell in one.
  std::vector<Index> pools{}, cells{};
};

/// Fills the strips for some rows of the pooling of one sample. `line` has room for a padded row
/// and a vector, and its padding is zeros.
void fill_band(const PooledConvWeights& op, const Band& band, const float* x, Range rows,
               float* line, float* strips) {
  const auto [down, across] = op.conv.window;
  const Axis pool = op.pool.window.y;
  const Index channels = op.conv.in_channels;
  const Index size = across.input * channels;
  const Index top = down.start(pool.start(rows.begin));
  const Index end = down.start(pool.inputs_of(rows.end - 1).end - 1) + down.kernel;
  float* inside = line + across.padding * channels;
  for (Index y = top; y < end; ++y, strips += band.row) {
    y >= 0 && y < down.input ? copy_run(x + y * size, size, inside) : clear_run(size, inside);
    for (Index i = 0; i < band.row; i += lanes) {
      const Index strip = band.strip;
      for (Index column = 0; column < across.output; ++column) {
        hn::Store(hn::LoadU(floats, line + column * across.stride * channels + i), floats,
                  strips + column * strip + i);
      }
    }
  }
}

/// Some pooled pixels of a band.
struct Winners {
  const float* dy;
  const WindowCell* cells;
  Range pixels;
  Index filters;
};

/// Adds `width` vectors of each winner's window to its filter's sums.
template <int width>
void add_windows(const Band& band, const Winners all, const float* strips, float* sums) {
  constexpr int ways = width <= most_vectors / 2 ? 2 : 1;  // Or sums would wait for themselves.
  const Index *pools = band.pools.data(), *cells = band.cells.data();
  for (Index filter = 0; filter < all.filters; ++filter, sums += band.window) {
    std::array<std::array<Vector, width>, ways> own;
#pragma GCC unroll 12
    for (int i = 0; i < ways * width; ++i) own[i / width][i % width] = hn::Zero(floats);
    const auto add = [&](Index pixel, auto& to) HWY_ATTR {
      const Index at = pixel * all.filters + filter;
      const float* window = strips + pools[pixel] + cells[all.cells[at]];
      const Vector dy = hn::Set(floats, all.dy[at]);
#pragma GCC unroll 12
      for (int v = 0; v < width; ++v)
        to[v] = hn::MulAdd(dy, hn::Load(floats, window + v * lanes), to[v]);
    };
    Index pixel = all.pixels.begin;
    for (; pixel + ways <= all.pixels.end; pixel += ways) {
      add(pixel, own[0]);
      if constexpr (ways == 2) add(pixel + 1, own[1]);
    }
    if (ways == 2 && pixel < all.pixels.end) add(pixel, own[0]);
#pragma GCC unroll 12
    for (int i = 0; i < ways * width; ++i) {
      float* to = sums + i % width * lanes;
      hn::Store(hn::Load(floats, to) + own[i / width][i % width], floats, to);
    }
  }
}

/// One thread's memory.
struct PooledScratch {
  PooledScratch(const Convolution& conv, const Band& band)
      : strips(conv.out_channels * band.window),
        line(strips + conv.window.x.output * band.strip),
        size(line + (conv.window.x.input + Index{2} * conv.window.x.padding) * conv.in_channels +
             lanes) {}

  Index strips, line, size;  ///< After the filters' sums.
};

/// `own` are rows of the pooling's output, over the whole batch.
void pooled_loop(const PooledConvWeights& op, const Band& band, const Addresses& at, Range own,
                 float* dweight) {
  static constexpr auto add =
      by_width<most_vectors>([](auto fixed) { return &add_windows<fixed>; });
  const auto [height, width] = op.pool.window.output();
  const Index filters = op.conv.out_channels;
  const PooledScratch layout(op.conv, band);
  float* sums = at.scratch_floats();
  float* strips = sums + layout.strips;
  std::fill(sums, strips, 0.0F);
  std::fill(sums + layout.line, sums + layout.size, 0.0F);
  for (Index row = own.begin; row < own.end;) {
    const Index first = row % height;
    const Index rows = std::min({band.rows, height - first, own.end - row});
    fill_band(op, band, at.of(op.x) + row / height * (op.x.count() / op.conv.batch),
              {first, first + rows}, sums + layout.line, strips);
    const Index start = row * width * filters;
    for_each_part({0, rows * width}, band.pixels, true, [&](Range pixels) HWY_ATTR {
      const Winners winners{at.of(op.dy) + start, at.of<WindowCell>(op.cells) + start, pixels,
                            filters};
      for_each_part({0, band.window / lanes}, most_vectors, true, [&](Range vectors) HWY_ATTR {
        add[vectors.size() - 1](band, winners, strips + vectors.begin * lanes,
                                sums + vectors.begin * lanes);
      });
    });
    row += rows;
  }
  for (Index row = 0; row < filters * op.conv.window.y.kernel; ++row) {
    std::copy_n(sums + row * band.row, band.run, dweight + row * band.run);
  }
}

Kernel pooled_kernel(const PooledConvWeights& op) {
  const Band band(op);
  const int parts = threads_for(op.dy.count());
  const Index rows = Index{op.pool.batch} * op.pool.window.y.output;
  return summed_over_parts(op.dweight, parts, PooledScratch(op.conv, band).size,
                           [=](const Addresses& at, const auto& partial) {
                             run_parts(parts, [&](int part) {
                               pooled_loop(op, band, at.seen_by(part), share_of(rows, part, parts),
                                           partial(part));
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
