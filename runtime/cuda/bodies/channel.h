#pragma once

#include "runtime/math/channel.h"
#include "runtime/math/scalar.h"

// The bodies that sum over, or scale, the columns of a matrix with a row per pixel.
namespace lockstep::cuda {

/// Folds a matrix of `size` values onto its first `folded`, a whole number of rows. Neighbouring
/// threads read neighbouring values.
template <class From, class Sum>
struct FoldBody {
  Index size, folded;
  From x;
  Sum* sums;

  LOCKSTEP_PORTABLE void operator()(Index i) const {
    Sum sum = 0;
    for (Index from = i; from < size; from += folded) sum += x[from];
    sums[i] = sum;
  }
};

/// Folds the pixels likewise onto `groups` rows, each of which holds both sums of every channel.
struct PartialSumsBody {
  ChannelLayout layout;
  Index groups;
  const StepState* state;
  Array x, dy;
  const float* center;
  double* partial;

  LOCKSTEP_PORTABLE void operator()(Index i) const {
    const Index channels = layout.channels;
    const Index channel = i % channels;
    const Index size = layout.real_pixels(*state) * channels;
    const float pivot = !dy && i < size ? x[i] : 0;
    const float origin = center != nullptr ? center[channel] : pivot;
    PartialSums sums;
    int count = 0;
    for (Index from = i; from < size; from += groups * channels, ++count) {
      const float b = x[from] - origin;
      const float a = dy ? dy[from] : b;
      sums.plain += a;
      sums.products += a * b;
    }
    double* row = partial + 2 * (i - channel);
    row[channel] = sums.plain_about_zero(pivot, count);
    row[channels + channel] = sums.squares_about_zero(pivot, count);
  }
};

struct AffineBody {
  ChannelLayout layout;
  bool relu;
  const StepState* state;
  Array x;
  const float *center, *scale, *shift;
  Array y;

  LOCKSTEP_PORTABLE void operator()(Index i) const {
    if (i >= layout.real_pixels(*state) * layout.channels) {
      y.set(i, 0);
      return;
    }
    const Index c = i % layout.channels;
    y.set(i, scalar::rectified(relu, scalar::affine(x[i], center != nullptr ? center[c] : 0,
                                                    scale[c], shift != nullptr ? shift[c] : 0)));
  }
};

struct NormBackwardBody {
  NormSlopes slopes;
  Array x, dy;
  const float *center, *scale;
  Array dx;

  LOCKSTEP_PORTABLE void operator()(Index i) const {
    const ChannelLayout& layout = slopes.layout;
    if (i >= layout.real_pixels(*slopes.state) * layout.channels) {
      dx.set(i, 0);
      return;
    }
    const Index c = i % layout.channels;
    dx.set(i, scalar::norm_gradient(x[i] - center[c], dy[i], slopes.offset[c], slopes.slope[c],
                                    scale[c]));
  }
};

}  // namespace lockstep::cuda
