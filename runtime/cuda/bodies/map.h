#pragma once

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

struct CastBody {
  Array x, y;

  LOCKSTEP_PORTABLE void operator()(Index i) const { y.set(i, x[i]); }
};

/// Finishes a convolution in place.
struct EpilogueBody {
  Index channels;
  bool relu;
  Array bias, y;

  LOCKSTEP_PORTABLE void operator()(Index i) const {
    y.set(i, scalar::rectified(relu, bias ? y[i] + bias[i % channels] : y[i]));
  }
};

struct ActivateBody {
  Activation activation;
  Array x, y;

  LOCKSTEP_PORTABLE void operator()(Index i) const { y.set(i, scalar::activate(activation, x[i])); }
};

struct ActivateBackwardBody {
  Activation activation;
  Array kept, dy, dx;

  LOCKSTEP_PORTABLE void operator()(Index i) const {
    dx.set(i, scalar::activation_gradient(activation, kept[i], dy[i]));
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

struct AddBody {
  bool relu;
  Array a, b, sum;

  LOCKSTEP_PORTABLE void operator()(Index i) const {
    sum.set(i, scalar::rectified(relu, a[i] + b[i]));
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
