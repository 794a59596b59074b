// The ops in which each output element depends on one element of each input.
#include <array>
#include <cstring>

#include "runtime/bindings.h"
#include "runtime/cpu/kernels.h"
#include "runtime/cpu/threads.h"

// clang-format off
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "runtime/cpu/map_loops.cpp"
#include <hwy/foreach_target.h>
#include "runtime/cpu/vectors-inl.h"
// clang-format on

HWY_BEFORE_NAMESPACE();
namespace lockstep::cpu::HWY_NAMESPACE {
namespace {

/// Writes some positions of some of one sample's channels, in H, W, C order.
template <class Pixel>
void normalize_block(const Normalize& op, const Addresses& at, Index sample, Range positions,
                     Range channels, float* __restrict y) {
  const Index area = op.shape.extent.area();
  const Pixel* __restrict pixels = at.of<Pixel>(op.pixels) + sample * op.shape.size();
  const float* mean = at.of(op.mean);
  const float* deviation = at.of(op.deviation);
  // Where both layouts are the same, the compiler vectorises the loop.
  if (op.mean_extent.area() == 1 && area == 1) {
    for (Index c = channels.begin; c < channels.end; ++c) {
      y[c - channels.begin] = normalized(pixels[c], mean[c], deviation[c]);
    }
    return;
  }
  if (op.mean_extent.area() > 1) {
    const Placement& placement = at.of<RowInfo>(op.rows)[sample].placement;
    // A whole picture that is not mirrored lies right over its mean.
    const bool same = op.mean_extent == op.shape.extent && placement == Placement{};
    for (Index i = positions.begin; i < positions.end; ++i) {
      const Index place = same ? i : place_in(op.mean_extent, placement, op.shape.extent, i);
      for (Index c = channels.begin; c < channels.end; ++c) {
        *y++ =
            normalized(pixels[c * area + i], mean[c * op.mean_extent.area() + place], deviation[c]);
      }
    }
    return;
  }
  for (Index c = channels.begin; c < channels.end; ++c, ++y) {
    const Pixel* from = pixels + c * area + positions.begin;
    if (channels.size() == 1) {
      for (Index i = 0; i < positions.size(); ++i)
        y[i] = normalized(from[i], mean[c], deviation[c]);
    } else {
      for (Index i = 0; i < positions.size(); ++i) {
        y[i * channels.size()] = normalized(from[i], mean[c], deviation[c]);
      }
    }
  }
}

/// Goes through a block of floats on the stack, so that one loop serves every type.
void normalize_loop(const Normalize& op, const Addresses& at, Range samples) {
  constexpr Index most = 1024;
  std::array<float, most> block;
  const Index area = op.shape.extent.area();
  const Index channels = op.shape.channels;
  // Short vectors would spend longer on the block than on their values.
  if (area == 1 && op.pixels.type == DataType::float32 && op.y.type == DataType::float32 &&
      op.mean_extent.area() == 1) {
    const float *x = at.of(op.pixels), *mean = at.of(op.mean), *deviation = at.of(op.deviation);
    float* __restrict y = at.of(op.y);
    for (Index i = samples.begin * channels; i < samples.end * channels; i += channels) {
      for (Index c = 0; c < channels; ++c) y[i + c] = normalized(x[i + c], mean[c], deviation[c]);
    }
    return;
  }
  const Index step = std::max<Index>(1, most / channels);
  const auto fill =
      op.pixels.type == DataType::uint8 ? normalize_block<std::uint8_t> : normalize_block<float>;
  for (Index sample = samples.begin; sample < samples.end; ++sample) {
    for (Index first = 0; first < area; first += step) {
      for (Index c = 0; c < channels; c += most) {
        const Range positions{first, std::min(area, first + step)};
        const Range some{c, std::min(channels, c + most)};
        fill(op, at, sample, positions, some, block.data());
        with_type(op.y.type, [&]<class T>(T /*type*/) HWY_ATTR {
          convert(block.data(), {0, positions.size() * some.size()},
                  at.of<T>(op.y) + (sample * area + first) * channels + c);
        });
      }
    }
  }
}

void cast_loop(const Cast& op, const Addresses& at, Range range) {
  const bool narrows = op.x.type == DataType::float32;
  with_type(narrows ? op.y.type : op.x.type, [&]<class T>(T /*type*/) HWY_ATTR {
    if (narrows) {
      convert(at.of(op.x), range, at.of<T>(op.y));
    } else {
      convert(at.of<T>(op.x), range, at.of(op.y));
    }
  });
}

void activate_loop(const Activate& op, const Addresses& at, Range range) {
  with_type(op.y.type, [&]<class T>(T /*type*/) HWY_ATTR {
    const Activation activation = op.activation;
    const T* x = at.of<T>(op.x);
    T* y = at.of<T>(op.y);
    for_each_chunk(
        range, [=](auto chunk) HWY_ATTR { chunk.store(activate(activation, chunk.load(x)), y); });
  });
}

void activate_backward_loop(const ActivateBackward& op, const Addresses& at, Range range) {
  with_type(op.dx.type, [&]<class T>(T /*type*/) HWY_ATTR {
    const Activation activation = op.activation;
    const T* kept = at.of<T>(op.kept);
    const T* dy = at.of<T>(op.dy);
    T* dx = at.of<T>(op.dx);
    for_each_chunk(range, [=](auto chunk) HWY_ATTR {
      chunk.store(activation_gradient(activation, chunk.load(kept), chunk.load(dy)), dx);
    });
  });
}

void dropout_loop(const Dropout& op, const Addresses& at, Range samples) {
  constexpr Index most = 256;
  std::array<float, most> factors;
  const DropoutRule rule = op.rule;
  const Index size = op.x.count() / op.batch;
  for (Index sample = samples.begin; sample < samples.end; ++sample) {
    const Random stream = rule.stream(*at.of<StepState>(op.state), sample);
    for (Index first = 0; first < size; first += most) {
      const Index count = std::min(most, size - first);
      for (Index i = 0; i < count; ++i) factors[i] = rule.factor(stream, first + i);
      with_type(op.y.type, [&]<class T>(T /*type*/) HWY_ATTR {
        const T* x = at.of<T>(op.x) + sample * size + first;
        T* y = at.of<T>(op.y) + sample * size + first;
        for_each_chunk({0, count}, [&](auto chunk) HWY_ATTR {
          chunk.store(chunk.load(x) * chunk.load(factors.data()), y);
        });
      });
    }
  }
}

void add_loop(const Add& op, const Addresses& at, Range range) {
  with_type(op.sum.type, [&]<class T>(T /*type*/) HWY_ATTR {
    const bool relu = op.relu;
    const T* a = at.of<T>(op.a);
    const T* b = at.of<T>(op.b);
    T* sum = at.of<T>(op.sum);
    for_each_chunk(range, [=](auto chunk) HWY_ATTR {
      chunk.store(rectified(relu, chunk.load(a) + chunk.load(b)), sum);
    });
  });
}

}  // namespace
}  // namespace lockstep::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace lockstep::cpu {

HWY_EXPORT(normalize_loop);
HWY_EXPORT(cast_loop);
HWY_EXPORT(activate_loop);
HWY_EXPORT(activate_backward_loop);
HWY_EXPORT(dropout_loop);
HWY_EXPORT(add_loop);

Kernel prepare(const Normalize& op) {
  return threaded(op, op.batch, op.shape.size(), HWY_DYNAMIC_POINTER(normalize_loop));
}

Kernel prepare(const CutPictures& op) {
  return threaded_body<picture_cutter>(op, op.pixels.count(), 1);
}

Kernel prepare(const Pad& op) { return threaded_body<padded_copy>(op, op.y.count(), 1); }

Kernel prepare(const Cast& op) {
  return threaded(op, op.y.count(), 1, HWY_DYNAMIC_POINTER(cast_loop));
}

Kernel prepare(const Activate& op) {
  return threaded(op, op.y.count(), 1, HWY_DYNAMIC_POINTER(activate_loop));
}

Kernel prepare(const ActivateBackward& op) {
  return threaded(op, op.dx.count(), 1, HWY_DYNAMIC_POINTER(activate_backward_loop));
}

Kernel prepare(const Dropout& op) {
  return threaded(op, op.batch, op.y.count() / op.batch, HWY_DYNAMIC_POINTER(dropout_loop));
}

Kernel prepare(const Add& op) {
  return threaded(op, op.sum.count(), 1, HWY_DYNAMIC_POINTER(add_loop));
}

Kernel prepare(const Concat& op) {
  const Loop<Concat> loop = [](const Concat& concat, const Addresses& at, Range pixels) {
    auto* whole = at.of<std::byte>(concat.whole);
    whole += pixels.begin * (concat.whole.bytes / concat.pixels);
    for (Index pixel = pixels.begin; pixel < pixels.end; ++pixel) {
      for (const View& view : concat.parts) {
        const std::size_t bytes = view.bytes / concat.pixels;
        std::byte* part = at.of<std::byte>(view) + pixel * bytes;
        std::memcpy(concat.split ? part : whole, concat.split ? whole : part, bytes);
        whole += bytes;
      }
    }
  };
  return threaded(op, op.pixels, op.whole.count() / op.pixels, loop);
}

}  // namespace lockstep::cpu
#endif
