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
#include "runtime/cpu/products-inl.h"
// clang-format on

HWY_BEFORE_NAMESPACE();
namespace lockstep::cpu::HWY_NAMESPACE {
namespace {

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
             [=](Index pixel, auto chunk, Vector sum) HWY_ATTR {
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
                round_up(filters, lanes),
                1,
                across.output,
                1,
                {band.start + y * band.outer_step, 0, Index{across.stride} * op.conv.in_channels},
                {dy, 0, filters}},
               [sums, stride = scratch.stride](Index tap, auto chunk, Vector sum) HWY_ATTR {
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
