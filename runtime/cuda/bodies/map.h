#pragma once

#include "runtime/bindings.h"
#include "runtime/cuda/bodies/access.h"
#include "runtime/math/scalar.h"

// The bodies in which each output element depends on one element of each input.
namespace lockstep::cuda {

struct NormalizeBody {
  Shape shape;
  Extent mean_extent;
  Array pixels;
  const RowInfo* rows;
  const float *mean, *deviation;
  Array y;

  LOCKSTEP_PORTABLE void operator()(Index i) const {
    const Index area = shape.extent.area();
    const Index channel = i % shape.channels;
    const Index position = i / shape.channels % area;
    const Index sample = i / shape.channels / area;
    Index place = channel * mean_extent.area();
    if (mean_extent.area() > 1) {
      place += place_in(mean_extent, rows[sample].placement, shape.extent, position);
    }
    const float pixel = pixels[(sample * shape.channels + channel) * area + position];
    y.set(i, normalized(pixel, mean[place], deviation[channel]));
  }
};

/// `A` suits whichever is not fp32.
template <class A>
struct CastBody {
  Array x, y;

  LOCKSTEP_PORTABLE void operator()(Index item) const {
    const Index at = item * A::width;
    if (x.type == DataType::float32) {
      A::store(y, at, A::read(static_cast<const float*>(x.data), at));
    } else {
      A::write(static_cast<float*>(y.data), at, A::load(x, at));
    }
  }
};

/// `A` suits y.
template <class A>
struct PadBody {
  PaddedCopy copy;

  LOCKSTEP_PORTABLE void operator()(Index item) const {
    const Index at = item * A::width;
    const Index row = at / copy.to_width;
    typename A::Pack values;
    for (int i = 0; i < A::width; ++i) values[i] = copy.value(row, at - row * copy.to_width + i);
    A::store(copy.y, at, values);
  }
};

/// Finishes a convolution in place.
template <class A>
struct EpilogueBody {
  Index channels;
  bool relu;
  Array bias, residual, y;

  LOCKSTEP_PORTABLE void operator()(Index item) const {
    const Index at = item * A::width;
    auto values = A::load(y, at);
    const auto biases = load_or_zeros<A>(bias, at % channels);
    const auto added = load_or_zeros<A>(residual, at);
    for (int i = 0; i < A::width; ++i) {
      values[i] = scalar::rectified(relu, values[i] + biases[i] + added[i]);
    }
    A::store(y, at, values);
  }
};

template <class A>
struct ActivateBody {
  Activation activation;
  Array x, y;

  LOCKSTEP_PORTABLE void operator()(Index item) const {
    auto values = A::load(x, item * A::width);
    LOCKSTEP_UNROLL
    for (int i = 0; i < A::width; ++i) values[i] = scalar::activate(activation, values[i]);
    A::store(y, item * A::width, values);
  }
};

template <class A>
struct ActivateBackwardBody {
  Activation activation;
  Array kept, dy, dx;

  LOCKSTEP_PORTABLE void operator()(Index item) const {
    const auto values = A::load(kept, item * A::width);
    auto gradients = A::load(dy, item * A::width);
    LOCKSTEP_UNROLL
    for (int i = 0; i < A::width; ++i) {
      gradients[i] = scalar::activation_gradient(activation, values[i], gradients[i]);
    }
    A::store(dx, item * A::width, gradients);
  }
};

struct DropoutBody {
  DropoutRule rule;
  Index sample_size;
  const StepState* state;
  Array x, y;

  LOCKSTEP_PORTABLE void operator()(Index i) const {
    const auto element = static_cast<std::uint32_t>(i % sample_size);
    y.set(i, x[i] * rule.factor(rule.stream(*state, i / sample_size), element));
  }
};

template <class A>
struct AddBody {
  bool relu;
  Array a, b, sum;

  LOCKSTEP_PORTABLE void operator()(Index item) const {
    auto values = A::load(a, item * A::width);
    const auto others = A::load(b, item * A::width);
    for (int i = 0; i < A::width; ++i) values[i] = scalar::rectified(relu, values[i] + others[i]);
    A::store(sum, item * A::width, values);
  }
};

/// An item per element of one part.
struct ConcatBody {
  bool split;
  Index channels, first_channel, whole_channels;
  Array part, whole;

  LOCKSTEP_PORTABLE void operator()(Index i) const {
    const Index joined = i / channels * whole_channels + first_channel + i % channels;
    if (split) {
      part.set(i, whole[joined]);
    } else {
      whole.set(joined, part[i]);
    }
  }
};

}  // namespace lockstep::cuda
