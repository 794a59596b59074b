#include "runtime/cpu/patch_convolution.h"

#include <utility>

#include "runtime/cpu/onednn.h"
#include "runtime/cpu/split.h"

// clang-format off
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "runtime/cpu/patch_convolution.cpp"
#include <hwy/foreach_target.h>
#include "runtime/cpu/products-inl.h"
// clang-format on

HWY_BEFORE_NAMESPACE();
namespace lockstep::cpu::HWY_NAMESPACE {
namespace {

/// An odd number of cache lines, so that a pixel's panels are not all in one set.
constexpr Index panel_step = PatchBlock::pixels * panel + 16;

/// A row for each pixel and a column for each tap, in panels. The channels fill whole vectors.
void pack_patches(const Convolution& conv, const float* x, Range pixels, Range taps, float* out) {
  const auto& [down, across] = conv.window;
  const Index channels = conv.in_channels;
  for (Index cell = taps.begin / channels; cell * channels < taps.end; ++cell) {
    const Range own{std::max(taps.begin, cell * channels),
                    std::min(taps.end, (cell + 1) * channels)};
    Index row = pixels.begin / across.output;
    Index column = pixels.begin % across.output;
    for (Index pixel = 0; pixel < pixels.size(); column = 0, ++row) {
      const Index y = down.start(row % down.output) + cell / across.kernel * down.dilation;
      const Index line = (row / down.output * down.input + y) * across.input;
      const Index shift = cell % across.kernel * across.dilation;
      for (; column < across.output && pixel < pixels.size(); ++column, ++pixel) {
        const Index at = across.start(column) + shift;
        const bool inside = y >= 0 && y < down.input && at >= 0 && at < across.input;
        const Index from = (line + at - cell) * channels + taps.begin;
        for (auto i = static_cast<std::size_t>(own.begin - taps.begin);
             std::cmp_less(i, own.end - taps.begin); i += lanes) {
          hn::Store(inside ? hn::LoadU(floats, x + from + i) : hn::Zero(floats), floats,
                    out + i / panel * panel_step + pixel * panel + i % panel);
        }
      }
    }
  }
}

void patches_loop(const ConvBackwardWeights& op, const Addresses& at, float* dweight, Range own,
                  Range own_filters, float* patches) {
  const Index all_taps = op.conv.taps();
  const Index all_filters = op.conv.out_channels;
  constexpr Index row_step = PatchBlock::filters + 16;
  float* gradients = patches + PatchBlock::taps / panel * panel_step;
  for_each_part(own, PatchBlock::pixels, true, [&](Range pixels) HWY_ATTR {
    for_each_part({0, all_taps}, PatchBlock::taps, false, [&](Range taps) HWY_ATTR {
      pack_patches(op.conv, at.of(op.x), pixels, taps, patches);
      for_each_part(own_filters, PatchBlock::filters, true, [&](Range filters) HWY_ATTR {
        const float* dy = at.of(op.dy) + pixels.begin * all_filters + filters.begin;
        for (Index pixel = 0; pixel < pixels.size(); ++pixel) {
          convert(dy + pixel * all_filters, {0, filters.size()}, gradients + pixel * row_step);
        }
        multiply_panels({filters.size(),
                         taps.size(),
                         pixels.size(),
                         {gradients, 1, row_step},
                         patches,
                         panel_step,
                         dweight + filters.begin * all_taps + taps.begin,
                         all_taps,
                         pixels.begin > own.begin});
      });
    });
  });
}

}  // namespace
}  // namespace lockstep::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace lockstep::cpu {

HWY_EXPORT(patches_loop);

bool patches_pay(const Convolution& conv) {
  return !has_avx512() && conv.groups == 1 && conv.in_channels % 16 == 0 && conv.out_channels >= 16;
}

Kernel prepare_patches(const ConvBackwardWeights& op) {
  const Index pixels = op.conv.batch * op.conv.window.output().area();
  // Each part of the pixels costs a copy of the gradient.
  const Split split(pixels, 4 * PatchBlock::pixels, op.conv.out_channels);
  constexpr Index size = PatchBlock::size + 2 * PatchBlock::taps;
  return summed_over_parts(op.dweight, split.item_parts, split.parts() * size * sizeof(float),
                           [=](const Addresses& at, const auto& partial) {
                             run_parts(split.parts(), [&](int part) {
                               HWY_DYNAMIC_DISPATCH(patches_loop)(
                                   op, at, partial(part / split.channel_parts), split.items(part),
                                   split.channels(part),
                                   reinterpret_cast<float*>(at.workspace) + part * size);
                             });
                           });
}

}  // namespace lockstep::cpu
#endif
