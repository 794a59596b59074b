// Each output pixel has a patch: the inputs under its window, in the order of one filter. With the
// patches as the rows of a matrix, dweight = dy' patches and dpatches = dy weight. Both are
// products of a sparse matrix and a dense one, taken a block of pixels at a time so that they stay
// in cache.
#include "runtime/cpu/sparse_convolution.h"

#include <array>
#include <cstdint>

#include "runtime/cpu/sparse_scratch.h"
#include "runtime/cpu/threads.h"

// clang-format off
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "runtime/cpu/sparse_convolution.cpp"
#include <hwy/foreach_target.h>
#include "runtime/cpu/vectors-inl.h"
// clang-format on

HWY_BEFORE_NAMESPACE();
namespace lockstep::cpu::HWY_NAMESPACE {
namespace {

constexpr hn::RebindToSigned<Floats> integers;
constexpr int pixel_bits = 10;  // A block has at most 512 pixels.

/// Lists the nonzeros of a block of dy by pixel. A column holds the filter and then the pixel.
SparseRows by_pixel(const float* dy, Index pixels, Index filters, const Scratch& scratch) {
  const SparseRows rows{scratch.values, scratch.columns, scratch.starts, scratch.ends};
  const auto lane_filters = hn::ShiftLeft<pixel_bits>(hn::Iota(integers, 0));
  std::int32_t count = 0;
  for (Index pixel = 0; pixel < pixels; ++pixel) {
    rows.starts[pixel] = count;
    for_each_chunk({0, filters}, [&](auto chunk) HWY_ATTR {
      const Vector values = chunk.load(dy + pixel * filters);
      const auto kept = hn::Not(values == hn::Zero(floats));
      const auto first = static_cast<std::int32_t>(chunk.offset << pixel_bits | pixel);
      const auto columns = lane_filters + hn::Set(integers, first);
      hn::StoreU(hn::Compress(values, kept), floats, rows.values + count);
      hn::StoreU(hn::Compress(columns, hn::RebindMask(integers, kept)), integers,
                 rows.columns + count);
      count += static_cast<std::int32_t>(hn::CountTrue(floats, kept));
    });
    rows.ends[pixel] = count;
  }
  return rows;
}

/// The transpose, in which a column is a pixel.
SparseRows by_filter(const float* dy, Index pixels, Index filters, const Scratch& scratch) {
  const std::int32_t count = by_pixel(dy, pixels, filters, scratch).ends[pixels - 1];
  const SparseRows rows{scratch.sorted_values, scratch.sorted_columns, scratch.starts,
                        scratch.ends};
  for (Index filter = 0; filter < filters; ++filter) {
    rows.starts[filter] = rows.ends[filter] = static_cast<std::int32_t>(filter * (pixels | 1));
  }
  for (std::int32_t i = 0; i < count; ++i) {
    const std::int32_t column = scratch.columns[i];
    const std::int32_t place = rows.ends[column >> pixel_bits]++;
    rows.values[place] = scratch.values[i];
    rows.columns[place] = column;
  }
  return rows;
}

enum class Product : std::uint8_t { add_to_filters, make_patches };

/// out (+)= sparse x dense, for `width` vectors of each row, which stay in registers.
template <Product product, int width>
void multiply_slice(SparseRows sparse, Index rows, const float* dense, Index stride, float* out) {
  constexpr bool adds = product == Product::add_to_filters;
  for (Index row = 0; row < rows; ++row, out += stride) {
    std::array<Vector, width> sums;
    for (Vector& sum : sums) sum = hn::Zero(floats);
    for (Index i = sparse.starts[row]; i < sparse.ends[row]; ++i) {
      const Index column =
          adds ? sparse.columns[i] % (1U << pixel_bits) : sparse.columns[i] >> pixel_bits;
      const Vector value = hn::Set(floats, sparse.values[i]);
      const float* from = dense + column * stride;
      for (int v = 0; v < width; ++v) {
        sums[v] = hn::MulAdd(value, hn::Load(floats, from + v * lanes), sums[v]);
      }
    }
    for (int v = 0; v < width; ++v) {
      hn::Store(adds ? sums[v] + hn::Load(floats, out + v * lanes) : sums[v], floats,
                out + v * lanes);
    }
  }
}

template <Product product, int width = 8>
void multiply(SparseRows sparse, Index rows, const float* dense, const Layout& layout, float* out,
              Index done = 0) {
  for (; done + (width - 1) * lanes < layout.patch; done += width * lanes) {
    multiply_slice<product, width>(sparse, rows, dense + done, layout.stride, out + done);
  }
  if constexpr (width > 1) multiply<product, width - 1>(sparse, rows, dense, layout, out, done);
}

/// The part of a patch that lies inside the picture: `count` runs of `length` floats.
struct Runs {
  Index in_picture, in_patches, length, count, picture_step, patch_step;
};

/// Calls visit(runs) for each of a block's patches, after clipped(offset) if that is not all of it.
template <class Clipped, class Visit>
HWY_INLINE void for_each_patch(const Convolution& conv, Range pixels, Index stride,
                               const Clipped& clipped, const Visit& visit) {
  const Axis y = conv.window.y;
  const Axis x = conv.window.x;
  const Index channels = conv.in_channels;
  Index sample = pixels.begin / x.output / y.output;
  Index out_y = pixels.begin / x.output % y.output;
  Index out_x = pixels.begin % x.output;
  for (Index patch = 0; patch < pixels.size() * stride; patch += stride) {
    const Range ys = y.inputs_of(out_y);
    const Range xs = x.inputs_of(out_x);
    if (ys.size() < y.kernel || xs.size() < x.kernel) clipped(patch);
    const Index tap = (ys.begin - y.start(out_y)) * x.kernel + xs.begin - x.start(out_x);
    visit(Runs{((sample * y.input + ys.begin) * x.input + xs.begin) * channels,
               patch + tap * channels, xs.size() * channels, ys.size(), x.input * channels,
               x.kernel * channels});
    if (++out_x < x.output) continue;
    out_x = 0;
    if (++out_y < y.output) continue;
    out_y = 0;
    ++sample;
  }
}

/// Leaves the sum over `pixels` in the scratch's filters.
void sparse_weights_loop(const ConvBackwardWeights& op, const Addresses& at, Range pixels,
                         Index part) {
  const Layout layout(op.conv);
  const Scratch scratch(layout, at.workspace, part);
  const float* x = at.of(op.x);
  std::fill_n(scratch.filters, (layout.filters + layout.block) * layout.stride, 0.0F);
  for (Index first = pixels.begin; first < pixels.end; first += layout.block) {
    const Range block{first, std::min(pixels.end, first + layout.block)};
    for_each_patch(
        op.conv, block, layout.stride,
        [&](Index patch) { std::fill_n(scratch.patches + patch, layout.patch, 0.0F); },
        [=](const Runs& runs) HWY_ATTR {
          for_each_chunk({0, runs.length}, [&](auto chunk) HWY_ATTR {
            const float* from = x + runs.in_picture;
            float* to = scratch.patches + runs.in_patches;
            for (Index i = 0; i < runs.count; ++i) {
              chunk.store(chunk.load(from + i * runs.picture_step), to + i * runs.patch_step);
            }
          });
        });
    const float* dy = at.of(op.dy) + first * layout.filters;
    multiply<Product::add_to_filters>(by_filter(dy, block.size(), layout.filters, scratch),
                                      layout.filters, scratch.patches, layout, scratch.filters);
  }
}

void sparse_data_loop(const ConvBackwardData& op, const Addresses& at, Range samples, Index part) {
  const Layout layout(op.conv);
  const Scratch scratch(layout, at.workspace, part);
  for (Index filter = 0; filter < layout.filters; ++filter) {
    float* row = scratch.filters + filter * layout.stride;
    std::copy_n(at.of(op.weight) + filter * layout.patch, layout.patch, row);
    std::fill(row + layout.patch, row + layout.stride, 0.0F);
  }
  float* dx = at.of(op.dx);
  const Index sample_size = op.dx.count() / op.conv.batch;
  std::fill_n(dx + samples.begin * sample_size, samples.size() * sample_size, 0.0F);

  const Index area = op.conv.window.output().area();
  for (Index first = samples.begin * area; first < samples.end * area; first += layout.block) {
    const Range block{first, std::min(samples.end * area, first + layout.block)};
    const float* dy = at.of(op.dy) + first * layout.filters;
    multiply<Product::make_patches>(by_pixel(dy, block.size(), layout.filters, scratch),
                                    block.size(), scratch.filters, layout, scratch.patches);
    for_each_patch(
        op.conv, block, layout.stride, [](Index /*patch*/) {},
        [=](const Runs& runs) HWY_ATTR {
          for_each_chunk({0, runs.length}, [&](auto chunk) HWY_ATTR {
            const float* from = scratch.patches + runs.in_patches;
            float* to = dx + runs.in_picture;
            for (Index i = 0; i < runs.count; ++i, to += runs.picture_step) {
              chunk.store(chunk.load(to) + chunk.load(from + i * runs.patch_step), to);
            }
          });
        });
  }
}

}  // namespace
}  // namespace lockstep::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace lockstep::cpu {

HWY_EXPORT(sparse_weights_loop);
HWY_EXPORT(sparse_data_loop);

bool sparse_pays(const Convolution& conv) {
  const Layout layout(conv);

  // Gathering a patch and listing a nonzero must each be repaid by many multiplications.
  const bool enough_reuse = conv.window.kernel().area() > 1 && conv.out_channels >= 16;
  // Every thread keeps a copy of the filters.
  const bool fits_cache = layout.filters * layout.stride * sizeof(float) <= (4 << 20);
  return conv.plain() && enough_reuse && fits_cache && conv.dy_density <= 1.0 / 3 &&
         conv.batch >= omp_get_max_threads();
}

Kernel prepare_sparse(const ConvBackwardData& op) {
  const int parts = threads_for(op.dy.count());
  return {parts * Layout(op.conv).words() * sizeof(float), [=](const Addresses& at) -> Launch {
            return [=] {
              run_parts(parts, [&](int part) {
                HWY_DYNAMIC_DISPATCH(sparse_data_loop)(op, at, share_of(op.conv.batch, part, parts),
                                                       part);
              });
            };
          }};
}

Kernel prepare_sparse(const ConvBackwardWeights& op) {
  const int parts = threads_for(op.dy.count());
  const Layout layout(op.conv);
  const Index pixels = op.conv.batch * op.conv.window.output().area();
  const auto add_parts = [=](const Addresses& at, Range filters) {
    for (Index filter = filters.begin; filter < filters.end; ++filter) {
      float* sum = at.of(op.dweight) + filter * layout.patch;
      std::fill_n(sum, layout.patch, 0.0F);
      for (int part = 0; part < parts; ++part) {
        const float* term = Scratch(layout, at.workspace, part).filters + filter * layout.stride;
        for (Index i = 0; i < layout.patch; ++i) sum[i] += term[i];
      }
    }
  };
  return {
      parts * layout.words() * sizeof(float), [=](const Addresses& at) -> Launch {
        return [=] {
          run_parts(parts, [&](int part) {
            HWY_DYNAMIC_DISPATCH(sparse_weights_loop)(op, at, share_of(pixels, part, parts), part);
          });
          run_parts(parts, [&](int part) { add_parts(at, share_of(layout.filters, part, parts)); });
        };
      }};
}

}  // namespace lockstep::cpu
#endif
