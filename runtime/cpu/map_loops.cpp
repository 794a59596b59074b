// The ops in which each output element depends on the same element of the inputs.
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

template <class Pixel>
void normalize_from(const Normalize& op, const Addresses& at, Range samples) {
  const Index channels = op.shape.channels;
  const Index area = op.shape.extent.area();
  const float* mean = at.of(op.mean);
  const float* deviation = at.of(op.deviation);
  for (Index sample = samples.begin; sample < samples.end; ++sample) {
    const Pixel* __restrict pixels = at.of<Pixel>(op.pixels) + sample * channels * area;
    float* __restrict y = at.of(op.y) + sample * channels * area;
    // Where both layouts are the same, the compiler vectorises the loop.
    if (area == 1) {
      for (Index c = 0; c < channels; ++c) y[c] = normalized(pixels[c], mean[c], deviation[c]);
    } else if (channels == 1) {
      for (Index i = 0; i < area; ++i) y[i] = normalized(pixels[i], *mean, *deviation);
    } else {
      for (Index c = 0; c < channels; ++c) {
        for (Index i = 0; i < area; ++i) {
          y[i * channels + c] = normalized(pixels[c * area + i], mean[c], deviation[c]);
        }
      }
    }
  }
}

void normalize_loop(const Normalize& op, const Addresses& at, Range samples) {
  if (op.source == DataType::uint8) {
    normalize_from<std::uint8_t>(op, at, samples);
  } else {
    normalize_from<float>(op, at, samples);
  }
}

void activate_loop(const Activate& op, const Addresses& at, Range range) {
  const Activation activation = op.activation;
  const float* x = at.of(op.x);
  float* y = at.of(op.y);
  for_each_chunk(range,
                 [=](auto chunk) HWY_ATTR { chunk.store(activate(activation, chunk.load(x)), y); });
}

void activate_backward_loop(const ActivateBackward& op, const Addresses& at, Range range) {
  const Activation activation = op.activation;
  const float* kept = at.of(op.kept);
  const float* dy = at.of(op.dy);
  float* dx = at.of(op.dx);
  for_each_chunk(range, [=](auto chunk) HWY_ATTR {
    chunk.store(activation_gradient(activation, chunk.load(kept), chunk.load(dy)), dx);
  });
}

void dropout_loop(const Dropout& op, const Addresses& at, Range samples) {
  const DropoutRule rule = op.rule;
  const Index size = op.x.floats() / op.batch;
  for (Index sample = samples.begin; sample < samples.end; ++sample) {
    const Random stream = rule.stream(*at.of<StepState>(op.state), sample);
    const float* __restrict x = at.of(op.x) + sample * size;
    float* __restrict y = at.of(op.y) + sample * size;
    for (Index i = 0; i < size; ++i) y[i] = x[i] * rule.factor(stream, i);
  }
}

void add_loop(const Add& op, const Addresses& at, Range range) {
  const float* a = at.of(op.a);
  const float* b = at.of(op.b);
  float* sum = at.of(op.sum);
  for_each_chunk(range,
                 [=](auto chunk) HWY_ATTR { chunk.store(chunk.load(a) + chunk.load(b), sum); });
}

void sgd_loop(const SgdUpdate& op, const Addresses& at, Range range) {
  const SgdRule rule = op.rule;
  const float learning_rate = at.of<StepState>(op.state)->learning_rate;
  const float* gradients = at.of(op.gradient);
  float* velocities = at.of(op.velocity);
  float* weights = at.of(op.weight);
  for_each_chunk(range, [=](auto chunk) HWY_ATTR {
    Vector velocity = chunk.load(velocities);
    Vector weight = chunk.load(weights);
    sgd_step(rule, learning_rate, chunk.load(gradients), velocity, weight);
    chunk.store(velocity, velocities);
    chunk.store(weight, weights);
  });
}

}  // namespace
}  // namespace lockstep::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace lockstep::cpu {

HWY_EXPORT(normalize_loop);
HWY_EXPORT(activate_loop);
HWY_EXPORT(activate_backward_loop);
HWY_EXPORT(dropout_loop);
HWY_EXPORT(add_loop);
HWY_EXPORT(sgd_loop);

Kernel prepare(const Normalize& op) {
  return threaded(op, op.batch, op.shape.size(), HWY_DYNAMIC_POINTER(normalize_loop));
}

Kernel prepare(const Activate& op) {
  return threaded(op, op.y.floats(), 1, HWY_DYNAMIC_POINTER(activate_loop));
}

Kernel prepare(const ActivateBackward& op) {
  return threaded(op, op.dx.floats(), 1, HWY_DYNAMIC_POINTER(activate_backward_loop));
}

Kernel prepare(const Dropout& op) {
  return threaded(op, op.batch, op.y.floats() / op.batch, HWY_DYNAMIC_POINTER(dropout_loop));
}

Kernel prepare(const Add& op) {
  return threaded(op, op.sum.floats(), 1, HWY_DYNAMIC_POINTER(add_loop));
}

Kernel prepare(const SgdUpdate& op) {
  return threaded(op, op.weight.floats(), 1, HWY_DYNAMIC_POINTER(sgd_loop));
}

}  // namespace lockstep::cpu
#endif
