// The filters run along the vectors, and inputs are broadcast one at a time. In NHWC the taps of
// one row of a window are consecutive floats, so the channel count does not matter to the inner
// loop. The weights, and their gradient, pass through the workspace as [tap, filter].
#include "runtime/cpu/thin_convolution.h"

#include <array>

#include "runtime/cpu/threads.h"

// clang-format off
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "runtime/cpu/thin_convolution.cpp"
#include <hwy/foreach_target.h>
#include "runtime/cpu/vectors-inl.h"
// clang-format on

HWY_BEFORE_NAMESPACE();
namespace lockstep::cpu::HWY_NAMESPACE {
namespace {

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

/// Keeps `height` rows of two vectors in registers, and gives each to finish(row, chunk, sum).
template <int height, class Finish>
HWY_INLINE void multiply_tile(const Products& p, Index row, Index column, const Finish& finish) {
  const Chunk<false> left{column, std::min(lanes, p.columns - column)};
  const Chunk<false> right{column + lanes, std::clamp<Index>(p.columns - column - lanes, 0, lanes)};
  std::array<Vector, height> left_sums;
  std::array<Vector, height> right_sums;
  for (int i = 0; i < height; ++i) left_sums[i] = right_sums[i] = hn::Zero(floats);
  for (Index outer = 0; outer < p.outer; ++outer) {
    const float* scalars = p.scalars.start + outer * p.scalars.outer_step + row * p.row_step;
    const float* vectors = p.vectors.start + outer * p.vectors.outer_step;
    for (Index inner = 0; inner < p.inner; ++inner) {
      const Vector left_vector = hn::LoadU(floats, vectors + column);
      const Vector right_vector = hn::LoadU(floats, vectors + column + lanes);
      for (int i = 0; i < height; ++i) {
        const Vector scalar = hn::Set(floats, scalars[i * p.row_step]);
        left_sums[i] = hn::MulAdd(scalar, left_vector, left_sums[i]);
        right_sums[i] = hn::MulAdd(scalar, right_vector, right_sums[i]);
      }
      scalars += p.scalars.inner_step;
      vectors += p.vectors.inner_step;
    }
  }
#pragma GCC unroll 8
  for (int i = 0; i < height; ++i) {
    finish(row + i, left, left_sums[i]);
    finish(row + i, right, right_sums[i]);
  }
}

constexpr int tallest = lanes >= 16 ? 8 : 6;  // What the registers hold.

/// Takes the rows in tiles of about equal height. It reads up to two vectors past the columns.
template <int height = tallest, class Finish>
HWY_INLINE void multiply(const Products& p, const Finish& finish, Index row = 0) {
  // Shorter tiles would do the rest in as many passes once this fails.
  for (; p.rows - row > divide_up<Index>(p.rows - row, tallest) * (height - 1); row += height) {
    for (Index column = 0; column < p.columns; column += 2 * lanes) {
      multiply_tile<height>(p, row, column, finish);
    }
  }
  if constexpr (height > 1) {
    if (row < p.rows) multiply<height - 1>(p, finish, row);
  }
}

/// The input rows under one row of outputs, with their padding, or x itself if there is none.
HWY_INLINE Walk band_of(const Convolution& conv, const float* x, Index out_row, float* scratch) {
  const auto& [down, across] = conv.window;
  const Index channels = conv.in_channels;
  const Index top = down.start(out_row % down.output);
  const Index row_size = across.input * channels;
  x += out_row / down.output * down.input * row_size;
  if (down.padding == 0 && across.padding == 0) return {x + top * row_size, row_size, 1};

  const Index padded_size = row_size + 2 * channels * across.padding;
  std::fill_n(scratch, down.kernel * padded_size, 0.0F);
  const Range ys = down.inputs_of(out_row % down.output);
  for (Index y = ys.begin; y < ys.end; ++y) {
    std::copy_n(x + y * row_size, row_size,
                scratch + (y - top) * padded_size + across.padding * channels);
  }
  return {scratch, padded_size, 1};
}

void thin_forward_loop(const ConvForward& op, const Addresses& at, Range out_rows,
                       const ThinScratch& scratch) {
  const auto& [down, across] = op.conv.window;
  const Index filters = op.conv.out_channels;
  const Index run = Index{across.kernel} * op.conv.in_channels;
  const Index taps = op.conv.taps();
  std::fill_n(scratch.filters, taps * scratch.stride, 0.0F);
  for (Index filter = 0; filter < filters; ++filter) {
    const float* weight = at.of(op.weight) + filter * taps;
    for (Index tap = 0; tap < taps; ++tap)
      scratch.filters[tap * scratch.stride + filter] = weight[tap];
  }

  const float* bias = at.of(op.bias);
  const bool relu = op.relu;
  for (Index out_row = out_rows.begin; out_row < out_rows.end; ++out_row) {
    float* y = at.of(op.y) + out_row * across.output * filters;
    multiply({across.output,
              filters,
              down.kernel,
              run,
              Index{across.stride} * op.conv.in_channels,
              band_of(op.conv, at.of(op.x), out_row, scratch.band),
              {scratch.filters, run * scratch.stride, scratch.stride}},
             [=](Index pixel, Chunk<false> chunk, Vector sum) HWY_ATTR {
               if (bias != nullptr) sum = sum + chunk.load(bias);
               chunk.store(rectified(relu, sum), y + pixel * filters);
             });
  }
}

/// Leaves the sum over `out_rows` in the scratch's filters.
void thin_weights_loop(const ConvBackwardWeights& op, const Addresses& at, Range out_rows,
                       const ThinScratch& scratch) {
  const auto& [down, across] = op.conv.window;
  const Index filters = op.conv.out_channels;
  const Index run = Index{across.kernel} * op.conv.in_channels;
  const Index row_size = across.output * filters;
  std::fill_n(scratch.filters, down.kernel * run * scratch.stride, 0.0F);
  for (Index out_row = out_rows.begin; out_row < out_rows.end; ++out_row) {
    const float* dy = at.of(op.dy) + out_row * row_size;
    if ((out_row + 1) * row_size + 2 * lanes > op.dy.count()) {
      // Reading past this row would leave the buffer.
      dy = std::copy_n(dy, row_size, scratch.dy_row) - row_size;
    }
    const Walk band = band_of(op.conv, at.of(op.x), out_row, scratch.band);
    for (Index y = 0; y < down.kernel; ++y) {
      float* sums = scratch.filters + y * run * scratch.stride;
      multiply({run,
                filters,
                1,
                across.output,
                1,
                {band.start + y * band.outer_step, 0, Index{across.stride} * op.conv.in_channels},
                {dy, 0, filters}},
               [sums, stride = scratch.stride](Index tap, Chunk<false> chunk, Vector sum) HWY_ATTR {
                 float* to = sums + tap * stride + chunk.offset;
                 hn::Store(hn::Load(floats, to) + sum, floats, to);
               });
    }
  }
}

}  // namespace
}  // namespace lockstep::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace lockstep::cpu {

HWY_EXPORT(thin_forward_loop);
HWY_EXPORT(thin_weights_loop);

namespace {

/// Runs `loop` over the rows of outputs, and then `finish` on one thread.
template <class AnyOp, class Finish>
Kernel over_rows(const AnyOp& op,
                 void (*loop)(const AnyOp&, const Addresses&, Range, const ThinScratch&),
                 Finish finish) {
  const Index rows = Index{op.conv.batch} * op.conv.window.y.output;
  const int parts = threads_for(rows * op.conv.window.x.output * op.conv.out_channels);
  return {parts * ThinScratch::floats(op.conv) * sizeof(float), [=](const Addresses& at) -> Launch {
            return [=] {
              run_parts(parts, [&](int part) {
                loop(op, at, share_of(rows, part, parts), ThinScratch(op.conv, at.workspace, part));
              });
              finish(at, parts);
            };
          }};
}

}  // namespace

bool is_thin(const Convolution& conv) {
  // With fewer filters, half of each tile would be empty.
  return conv.plain() && conv.in_channels <= 4 && conv.out_channels > ThinScratch::tile / 2;
}

Kernel prepare_thin(const ConvForward& op) {
  return over_rows(op, HWY_DYNAMIC_POINTER(thin_forward_loop), [](const Addresses&, int) {});
}

Kernel prepare_thin(const ConvBackwardWeights& op) {
  return over_rows(
      op, HWY_DYNAMIC_POINTER(thin_weights_loop), [op](const Addresses& at, int parts) {
        float* dweight = at.of(op.dweight);
        const Index taps = op.conv.taps();
        std::fill_n(dweight, op.dweight.count(), 0.0F);
        for (int part = 0; part < parts; ++part) {
          const ThinScratch scratch(op.conv, at.workspace, part);
          for (Index filter = 0; filter < op.conv.out_channels; ++filter) {
            for (Index tap = 0; tap < taps; ++tap) {
              dweight[filter * taps + tap] += scratch.filters[tap * scratch.stride + filter];
            }
          }
        }
      });
}

}  // namespace lockstep::cpu
#endif
