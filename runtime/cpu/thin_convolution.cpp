// The filters run along the vectors, and inputs are broadcast one at a time. In NHWC the taps of
// one row of a window are consecutive floats, so the channel count does not matter to the inner
// loop. The weights, and their gradient, pass through the scratch as [tap, filter].
#include "runtime/cpu/thin_convolution.h"

#include <array>

#include "runtime/cpu/split.h"

// clang-format off
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "runtime/cpu/thin_convolution.cpp"
#include <hwy/foreach_target.h>
#include "runtime/cpu/blocks-inl.h"
#include "runtime/cpu/products-inl.h"
// clang-format on

HWY_BEFORE_NAMESPACE();
namespace lockstep::cpu::HWY_NAMESPACE {
namespace {

/// Of any type, to fp32.
HWY_NOINLINE void widen(const Addresses& at, const View& view, Index first, Index count,
                        float* to) {
  with_type(view.type,
            [&]<class T>(T /*type*/) HWY_ATTR { convert(at.of<T>(view) + first, {0, count}, to); });
}

/// The input rows under one row of outputs, in fp32 and with their padding. That may be x itself.
HWY_INLINE Walk band_of(const Convolution& conv, const Addresses& at, const View& x, Index out_row,
                        float* scratch) {
  const auto& [down, across] = conv.window;
  const Index channels = conv.in_channels;
  const Index top = down.start(out_row % down.output);
  const Index row_size = across.input * channels;
  const Index sample = out_row / down.output * down.input * row_size;
  if (down.padding == 0 && across.padding == 0) {
    if (x.type == DataType::float32) return {at.of(x) + sample + top * row_size, row_size, 1};
    widen(at, x, sample + top * row_size, down.kernel * row_size, scratch);
    return {scratch, row_size, 1};
  }

  const Index padded_size = row_size + 2 * channels * across.padding;
  std::fill_n(scratch, down.kernel * padded_size, 0.0F);
  const Range ys = down.inputs_of(out_row % down.output);
  for (Index y = ys.begin; y < ys.end; ++y) {
    widen(at, x, sample + y * row_size, row_size,
          scratch + (y - top) * padded_size + across.padding * channels);
  }
  return {scratch, padded_size, 1};
}

void thin_forward_loop(const ConvForward& op, const Addresses& at, Range out_rows) {
  const ThinScratch scratch(op.conv, at.scratch_floats());
  const auto& [down, across] = op.conv.window;
  const Index filters = op.conv.out_channels;
  const Index run = Index{across.kernel} * op.conv.in_channels;
  const Index taps = op.conv.taps();
  transpose(at.of(op.weight), taps, filters, taps, {scratch.filters, scratch.stride});

  const float* bias = at.of(op.bias);
  const bool relu = op.relu;
  const bool wide = op.type() == DataType::float32;
  const Index row_size = across.output * filters;
  for (Index out_row = out_rows.begin; out_row < out_rows.end; ++out_row) {
    float* y = wide ? at.of(op.y) + out_row * row_size : scratch.row;
    multiply({across.output,
              filters,
              down.kernel,
              run,
              Index{across.stride} * op.conv.in_channels,
              band_of(op.conv, at, op.x, out_row, scratch.band),
              {scratch.filters, run * scratch.stride, scratch.stride}},
             [=](Index pixel, auto chunk, Vector sum) HWY_ATTR {
               if (bias != nullptr) sum = sum + chunk.load(bias);
               chunk.store(rectified(relu, sum), y + pixel * filters);
             });
    if (wide) continue;
    with_type(op.type(), [&]<class T>(T /*type*/) HWY_ATTR {
      convert(y, {0, row_size}, at.of<T>(op.y) + out_row * row_size);
    });
  }
}

void thin_weights_loop(const ConvBackwardWeights& op, const Addresses& at, Range out_rows,
                       float* dweight) {
  const ThinScratch scratch(op.conv, at.scratch_floats());
  const auto& [down, across] = op.conv.window;
  const Index filters = op.conv.out_channels;
  const Index run = Index{across.kernel} * op.conv.in_channels;
  const Index row_size = across.output * filters;
  std::fill_n(scratch.filters, down.kernel * run * scratch.stride, 0.0F);
  for (Index out_row = out_rows.begin; out_row < out_rows.end; ++out_row) {
    // The last vector of a row reaches past it, and must not leave the buffer.
    const bool in_place =
        op.type() == DataType::float32 && (out_row + 1) * row_size + lanes <= op.dy.count();
    if (!in_place) widen(at, op.dy, out_row * row_size, row_size, scratch.row);
    const float* dy = in_place ? at.of(op.dy) + out_row * row_size : scratch.row;
    const Walk band = band_of(op.conv, at, op.x, out_row, scratch.band);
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
  transpose(scratch.filters, scratch.stride, op.conv.taps(), filters, {dweight, op.conv.taps()});
}

}  // namespace
}  // namespace lockstep::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace lockstep::cpu {

HWY_EXPORT(thin_forward_loop);
HWY_EXPORT(thin_weights_loop);

namespace {

Index rows_of(const Convolution& conv) { return Index{conv.batch} * conv.window.y.output; }

}  // namespace

bool is_thin(const Convolution& conv) {
  // With fewer filters, half of each tile would be empty.
  return conv.plain() && conv.in_channels <= 4 && conv.out_channels > ThinScratch::tile / 2;
}

Kernel prepare_thin(const ConvForward& op) {
  const Index rows = rows_of(op.conv);
  return threaded(op, rows, op.y.count() / rows, HWY_DYNAMIC_POINTER(thin_forward_loop),
                  ThinScratch::floats(op.conv) * sizeof(float));
}

Kernel prepare_thin(const ConvBackwardWeights& op) {
  const int parts = threads_for(op.dy.count());
  return summed_over_parts(
      op.dweight, parts, ThinScratch::floats(op.conv),
      [=, loop = HWY_DYNAMIC_POINTER(thin_weights_loop)](const Addresses& at, const auto& partial) {
        run_parts(parts, [&](int part) {
          loop(op, at.seen_by(part), share_of(rows_of(op.conv), part, parts), partial(part));
        });
      });
}

}  // namespace lockstep::cpu
#endif
