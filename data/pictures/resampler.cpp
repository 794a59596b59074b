// Each row of the output blends whole input rows first, which runs along full vectors, and then
// neighbouring pixels, four channels of four pixels at a time.
#include "data/pictures/resampler.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <cstring>

// clang-format off
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "data/pictures/resampler.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>
// clang-format on

HWY_BEFORE_NAMESPACE();
namespace lockstep::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;

void blend_rows(const std::uint8_t* first, Index row_step, const float* weights, int count,
                Index size, float* out) {
  constexpr hn::ScalableTag<float> floats;
  constexpr hn::RebindToSigned<decltype(floats)> integers;
  constexpr hn::Rebind<std::uint8_t, decltype(floats)> bytes;
  constexpr Index lanes = hn::MaxLanes(floats);
  const auto blend = [=]<int width>(Index at, const auto& load) HWY_ATTR {
    std::array<hn::Vec<decltype(floats)>, width> sums;
    for (auto& sum : sums) sum = hn::Zero(floats);
    for (int tap = 0; tap < count; ++tap) {
      for (int v = 0; v < width; ++v) {
        const auto some = hn::PromoteTo(integers, load(first + tap * row_step + at + v * lanes));
        sums[v] = hn::MulAdd(hn::Set(floats, weights[tap]), hn::ConvertTo(floats, some), sums[v]);
      }
    }
    for (int v = 0; v < width; ++v) hn::StoreU(sums[v], floats, out + at + v * lanes);
  };
  constexpr int wide = 4;
  for (Index at = 0; size >= wide * lanes && at < size; at += wide * lanes) {
    blend.template operator()<wide>(std::min(at, size - wide * lanes),
                                    [=](const std::uint8_t* from)
                                        HWY_ATTR { return hn::LoadU(bytes, from); });
  }
  for (Index at = 0; size < wide * lanes && at < size; at += lanes) {
    blend.template operator()<1>(
        at, [=](const std::uint8_t* from) HWY_ATTR { return hn::LoadN(bytes, from, size - at); });
  }
}

/// `row` is read up to three floats past its last pixel. A `fixed` width lets the taps unroll.
template <int fixed>
void blend_columns_of(const float* row, Index channels, const Taps& taps, Index plane,
                      std::uint8_t* out) {
  constexpr hn::Full128<float> floats;
  constexpr hn::Full128<std::int16_t> shorts;
  constexpr hn::Full128<std::uint8_t> bytes;
  const auto by_channel =
      hn::Dup128VecFromValues(bytes, 0, 4, 8, 12, 1, 5, 9, 13, 2, 6, 10, 14, 3, 7, 11, 15);
  const Index count = std::ssize(taps.first);
  const Index width = fixed > 0 ? fixed : taps.width;
  const int* first = taps.first.data();
  const float* weights = taps.weights.data();
  for (Index channel = 0; channel < channels; channel += 4) {
    const auto pixel = [=](Index x) HWY_ATTR {
      const float* from = row + first[x] * channels + channel;
      auto sum = hn::Zero(floats);
      for (Index tap = 0; tap < width; ++tap) {
        sum = hn::MulAdd(hn::Set(floats, weights[x * width + tap]),
                         hn::LoadU(floats, from + tap * channels), sum);
      }
      return hn::NearestInt(sum);
    };
    const auto store = [=](Index x, Index pixels, auto a, auto b, auto c, auto d) HWY_ATTR {
      const auto all = hn::OrderedDemote2To(bytes, hn::OrderedDemote2To(shorts, a, b),
                                            hn::OrderedDemote2To(shorts, c, d));
      std::array<std::uint8_t, 16> planes{};
      hn::StoreU(hn::TableLookupBytes(all, by_channel), bytes, planes.data());
      for (Index i = 0; i < 4; ++i) {
        if (channel + i < channels)
          std::memcpy(out + (channel + i) * plane + x, &planes[4 * i], pixels);
      }
    };
    Index x = 0;
    for (; x + 4 <= count; x += 4) store(x, 4, pixel(x), pixel(x + 1), pixel(x + 2), pixel(x + 3));
    for (; x < count; ++x) {
      const auto one = pixel(x);
      store(x, 1, one, one, one, one);
    }
  }
}

void blend_columns(const float* row, Index channels, const Taps& taps, Index plane,
                   std::uint8_t* out) {
  constexpr std::array by_width{blend_columns_of<0>, blend_columns_of<1>, blend_columns_of<2>,
                                blend_columns_of<3>, blend_columns_of<4>, blend_columns_of<5>,
                                blend_columns_of<6>};
  by_width[taps.width < std::ssize(by_width) ? taps.width : 0](row, channels, taps, plane, out);
}

}  // namespace
}  // namespace lockstep::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace lockstep {

HWY_EXPORT(blend_rows);
HWY_EXPORT(blend_columns);

void Taps::compute(const Sampling& sampling, int inputs, Interpolation interpolation) {
  const auto reach = [&](Index i) {
    return sampling.reach({i, i + 1}, {0, inputs}, interpolation);
  };
  width = 1;
  for (Index i = 0; i < sampling.count; ++i)
    width = std::max(width, static_cast<int>(reach(i).size()));
  first.resize(sampling.count);
  weights.resize(first.size() * width);
  const double narrowing = 1 / std::max(sampling.step, 1.0);
  for (Index i = 0; i < sampling.count; ++i) {
    // One width for all keeps the loops predictable. The extra taps lie outside the filter.
    first[i] = std::min(static_cast<int>(reach(i).begin), inputs - width);
    float* own = weights.data() + i * width;
    float total = 0;
    for (int tap = 0; tap < width; ++tap) {
      const double distance = std::abs(first[i] + tap + 0.5 - sampling.center(i));
      total += own[tap] = static_cast<float>(filter_weight(interpolation, distance * narrowing));
    }
    for (int tap = 0; tap < width; ++tap) own[tap] /= total;
  }
}

void Resampler::run(const Pixels& source, const Sampling& down, const Sampling& across,
                    Interpolation interpolation, std::uint8_t* out) {
  if (down.copies() && across.copies()) {
    const auto top = static_cast<Index>(down.start);
    const auto left = static_cast<Index>(across.start);
    source.part({{top, top + down.count}, {left, left + across.count}}).copy_planar(out);
    return;
  }
  const Pixels pixels = source.as_interleaved(interleaved_);
  const Index channels = pixels.shape.channels;
  const Index size = pixels.shape.extent.width * channels;
  down_.compute(down, pixels.shape.extent.height, interpolation);
  across_.compute(across, pixels.shape.extent.width, interpolation);
  row_.resize(size + HWY_MAX_BYTES);
  for (Index y = 0; y < down.count; ++y) {
    HWY_DYNAMIC_DISPATCH(blend_rows)(pixels.row(down_.first[y]), pixels.row_step,
                                     &down_.weights[y * down_.width], down_.width, size,
                                     row_.data());
    HWY_DYNAMIC_DISPATCH(blend_columns)(row_.data(), channels, across_,
                                        Index{down.count} * across.count, out + y * across.count);
  }
}

}  // namespace lockstep
#endif
