// The ops that sum over, or scale, the columns of a matrix with a row per pixel.
#include "runtime/bindings.h"
#include "runtime/conversions.h"
#include "runtime/cpu/kernels.h"
#include "runtime/cpu/threads.h"

// clang-format off
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "runtime/cpu/channel_loops.cpp"
#include <hwy/foreach_target.h>
#include "runtime/cpu/vectors-inl.h"
// clang-format on

HWY_BEFORE_NAMESPACE();
namespace lockstep::cpu::HWY_NAMESPACE {
namespace {

/// Sums blocks of rows first, which stays in cache and keeps the rounding error small.
void sum_rows(Array matrix, Range rows, Index stride, Index columns, float* sums) {
  constexpr Index block = 64;
  std::fill_n(sums, columns, 0.0F);
  with_type(matrix.type, [&]<class T>(T /*type*/) HWY_ATTR {
    const T* x = static_cast<const T*>(matrix.data);
    for (Index first = rows.begin; first < rows.end; first += block) {
      const Index last = std::min(rows.end, first + block);
      for_each_chunk({0, columns}, [=](auto chunk) HWY_ATTR {
        Vector sum = hn::Zero(floats);
        for (Index row = first; row < last; ++row) sum = sum + chunk.load(x + row * stride);
        chunk.store(chunk.load(sums) + sum, sums);
      });
    }
  });
}

template <class AnyChunk>
HWY_INLINE Vector gate(AnyChunk chunk, Vector dy, const std::uint8_t* mask, Index pixel) {
  return mask != nullptr ? hn::IfThenElseZero(chunk.load_bits(mask + pixel / 8), dy) : dy;
}

/// Adds a block of pixels to the fp32 sums. `first_factor` gives the a of PartialSums, from b.
template <class T, class Factor>
HWY_INLINE void sum_pixels(const T* x, Range pixels, Index channels, const float* pivots,
                           float* plain, float* products, const Factor& first_factor) {
  for (Index at = pixels.begin * channels; at < pixels.end * channels; at += channels) {
    for_each_chunk({0, channels}, [=](auto chunk) HWY_ATTR {
      const Vector b = chunk.load(x + at) - chunk.load(pivots);
      const Vector a = first_factor(chunk, at, b);
      chunk.store(chunk.load(plain) + a, plain);
      chunk.store(hn::MulAdd(a, b, chunk.load(products)), products);
    });
  }
}

template <class T>
void sum_block(const ChannelSums& op, const Addresses& where, Range pixels, const float* pivots,
               float* plain, float* products) {
  const auto sum_with = [&](const auto& factor) HWY_ATTR {
    sum_pixels(where.of<T>(op.x), pixels, op.layout.channels, pivots, plain, products, factor);
  };
  const T* dy = where.of<T>(op.dy);
  const T* more_dy = where.of<T>(op.more_dy);
  const auto* mask = where.of<std::uint8_t>(op.mask);
  T* gated = where.of<T>(op.gated);
  if (dy == nullptr)
    return sum_with([](auto /*chunk*/, Index /*at*/, Vector b) HWY_ATTR { return b; });
  sum_with([=](auto chunk, Index at, Vector /*b*/) HWY_ATTR {
    const Vector a = gate(chunk, chunk.load(dy + at) + chunk.load_or_zero(more_dy, at), mask, at);
    if (gated != nullptr) chunk.store(a, gated + at);
    return a;
  });
}

/// The scratch holds, for each channel, the two fp64 sums that this leaves, and three floats.
void channel_sums_loop(const ChannelSums& op, const Addresses& at, Range pixels, double* scratch) {
  constexpr Index block = 128;
  const Index channels = op.layout.channels;
  auto* pivots = reinterpret_cast<float*>(scratch + 2 * channels);
  float* plain = pivots + channels;
  float* products = plain + channels;
  std::fill_n(scratch, 2 * channels, 0.0);
  for (Index c = 0; c < channels; ++c) pivots[c] = op.center ? at.of(op.center)[c] : 0;

  for (Index first = pixels.begin; first < pixels.end; first += block) {
    const Range some{first, std::min(pixels.end, first + block)};
    std::fill_n(plain, 2 * channels, 0.0F);
    with_type(op.x.type, [&]<class T>(T /*type*/) HWY_ATTR {
      const T* x = at.of<T>(op.x);
      for_each_chunk({0, op.dy ? 0 : channels}, [&](auto chunk) HWY_ATTR {
        chunk.store(chunk.load(x + first * channels), pivots);
      });
      sum_block<T>(op, at, some, pivots, plain, products);
    });
    const auto count = static_cast<double>(some.size());
    const float moved = op.dy ? 0 : 1;
    for (Index c = 0; c < channels; ++c) {
      const PartialSums sums{plain[c], products[c]};
      scratch[c] += sums.plain_about_zero(moved * pivots[c], count);
      scratch[channels + c] += sums.squares_about_zero(moved * pivots[c], count);
    }
  }
}

/// Stores value(chunk, offset of the pixel) for the real pixels, and zeros for the others.
template <class T, class Value>
HWY_INLINE void map_pixels(const ChannelLayout& layout, const StepState& state, Range pixels,
                           T* out, const Value& value) {
  const Index channels = layout.channels;
  const Index end = std::clamp(layout.real_pixels(state), pixels.begin, pixels.end);
  for (Index at = pixels.begin * channels; at < end * channels; at += channels) {
    for_each_chunk({0, channels},
                   [&](auto chunk) HWY_ATTR { chunk.store(value(chunk, at), out + at); });
  }
  std::fill(out + end * channels, out + pixels.end * channels, T{});
}

void affine_loop(const ChannelAffine& op, const Addresses& at, Range pixels) {
  with_type(op.y.type, [&]<class T>(T /*type*/) HWY_ATTR {
    const T* x = at.of<T>(op.x);
    const float* center = at.of(op.center);
    const float* scale = at.of(op.scale);
    const float* shift = at.of(op.shift);
    const T* residual = at.of<T>(op.residual);
    auto* mask = at.of<std::uint8_t>(op.mask);
    const bool relu = op.relu;
    const StepState& state = *at.of<StepState>(op.state);
    map_pixels(op.layout, state, pixels, at.of<T>(op.y), [=](auto chunk, Index pixel) HWY_ATTR {
      Vector y = affine(chunk.load(x + pixel), chunk.load_or_zero(center), chunk.load(scale),
                        chunk.load_or_zero(shift));
      if (residual != nullptr) y = y + chunk.load(residual + pixel);
      if (mask != nullptr) chunk.store_bits(y > hn::Zero(floats), mask + pixel / 8);
      return rectified(relu, y);
    });
    const Index padding = std::clamp(op.layout.real_pixels(state), pixels.begin, pixels.end);
    const Index bytes = op.layout.channels / 8;
    if (mask != nullptr) std::fill(mask + padding * bytes, mask + pixels.end * bytes, 0);
  });
}

void norm_backward_loop(const NormBackward& op, const Addresses& at, Range pixels) {
  with_type(op.dx.type, [&]<class T>(T /*type*/) HWY_ATTR {
    const T* x = at.of<T>(op.x);
    const T* dy = at.of<T>(op.dy);
    const float* center = at.of(op.center);
    const float* scale = at.of(op.scale);
    const auto* mask = at.of<std::uint8_t>(op.mask);
    const float* offset = norm_slopes(op, at).offset;
    const float* slope = norm_slopes(op, at).slope;
    map_pixels(op.layout, *at.of<StepState>(op.state), pixels, at.of<T>(op.dx),
               [=](auto chunk, Index pixel) HWY_ATTR {
                 return norm_gradient(chunk.load(x + pixel) - chunk.load(center),
                                      gate(chunk, chunk.load(dy + pixel), mask, pixel),
                                      chunk.load(offset), chunk.load(slope), chunk.load(scale));
               });
  });
}

}  // namespace
}  // namespace lockstep::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace lockstep::cpu {

HWY_EXPORT(sum_rows);
HWY_EXPORT(channel_sums_loop);
HWY_EXPORT(affine_loop);
HWY_EXPORT(norm_backward_loop);

Kernel prepare(const ColumnSum& op) {
  const int parts = threads_for(op.x.count());
  const Index columns = op.columns();
  const auto stride = round_up<Index>(columns, alignment / sizeof(float));
  return {parts * stride * sizeof(float), [=](const Addresses& at) -> Launch {
            auto* partial = reinterpret_cast<float*>(at.workspace);
            return [=] {
              run_parts(parts, [&](int part) {
                HWY_DYNAMIC_DISPATCH(sum_rows)(at.array(op.x), share_of(op.rows(), part, parts),
                                               columns, columns, partial + part * stride);
              });
              HWY_DYNAMIC_DISPATCH(sum_rows)({partial}, {0, parts}, stride, columns,
                                             at.of(op.sums));
            };
          }};
}

Kernel prepare(const ChannelSums& op) {
  const int parts = threads_for(op.x.count());
  const Index channels = op.layout.channels;
  const auto stride = round_up<Index>(4 * channels, alignment / sizeof(double));
  const auto run = [=](const Addresses& at) {
    auto* scratch = reinterpret_cast<double*>(at.workspace);
    const Index pixels = op.layout.real_pixels(*at.of<StepState>(op.state));
    run_parts(parts, [&](int part) {
      HWY_DYNAMIC_DISPATCH(channel_sums_loop)(op, at, share_of(pixels, part, parts),
                                              scratch + part * stride);
    });
    if (op.gated) {
      auto* gated = at.of<std::byte>(op.gated);
      std::fill(gated + pixels * channels * size_of(op.gated.type), gated + op.gated.bytes,
                std::byte{0});
    }
    auto* sums = at.of<double>(op.sums);
    std::copy_n(scratch, 2 * channels, sums);
    for (int part = 1; part < parts; ++part) {
      for (Index i = 0; i < 2 * channels; ++i) sums[i] += scratch[part * stride + i];
    }
  };
  return in_sequence({{parts * stride * sizeof(double),
                       [=](const Addresses& at) -> Launch { return [=] { run(at); }; }},
                      serial(op, channels, affine_gradients)});
}

Kernel prepare(const NormFactors& op) { return serial(op, op.layout.channels, channel_factors); }

Kernel prepare(const FoldNorm& op) {
  return threaded_body<folded_filter>(op, op.scale.count(), op.weight.count() / op.scale.count());
}

Kernel prepare(const ChannelAffine& op) {
  return threaded(op, op.layout.pixels(), op.layout.channels, HWY_DYNAMIC_POINTER(affine_loop));
}

Kernel prepare(const NormBackward& op) {
  const Index channels = op.layout.channels;
  return in_sequence(
      {serial(op, channels, norm_slopes),
       threaded(op, op.layout.pixels(), channels, HWY_DYNAMIC_POINTER(norm_backward_loop))},
      2 * channels * sizeof(float));
}

}  // namespace lockstep::cpu
#endif
