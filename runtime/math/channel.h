#pragma once

#include <cmath>

#include "runtime/math/rules.h"

namespace lockstep {

/// A batch as a matrix with a row per pixel and a column per channel.
struct ChannelLayout {
  int batch = 1;
  Index area = 1;
  int channels = 1;
  bool synchronized = false;  ///< Sums have been added up over the ranks.

  LOCKSTEP_PORTABLE Index pixels() const { return batch * area; }
  /// Those that are not padding. They come first.
  LOCKSTEP_PORTABLE Index real_pixels(const StepState& state) const { return state.rows * area; }

  /// How many values a channel's sums cover; at least 1, so that it can divide.
  LOCKSTEP_PORTABLE double summed(const StepState& state) const {
    const Index count = (synchronized ? state.rows_on_all_ranks : state.rows) * area;
    return count > 0 ? static_cast<double>(count) : 1;
  }
};

/// Sums of a and of a b over some pixels of a channel. The squares of x are taken about one of its
/// own values, the pivot, so that fp32 loses nothing to a mean that dwarfs the deviation.
struct PartialSums {
  float plain = 0;
  float products = 0;

  LOCKSTEP_PORTABLE double plain_about_zero(double pivot, double count) const {
    return plain + count * pivot;
  }

  LOCKSTEP_PORTABLE double squares_about_zero(double pivot, double count) const {
    return products + pivot * (2.0 * plain + count * pivot);
  }
};

/// ChannelSums' last stage, for one channel.
struct AffineGradients {
  int channels;
  const double* sums;
  const float* gain;
  float *dweight, *dbias;

  LOCKSTEP_PORTABLE void operator()(Index c) const {
    if (dbias != nullptr) dbias[c] = static_cast<float>(sums[c]);
    if (dweight != nullptr) {
      dweight[c] = static_cast<float>(sums[channels + c] * (gain != nullptr ? gain[c] : 1));
    }
  }
};

/// NormFactors, for one channel.
struct ChannelFactors {
  ChannelLayout layout;
  double epsilon;
  const StepState* state;
  const double* sums;
  const float *weight, *running_mean, *running_variance;
  float *center, *gain, *scale, *mean_share, *variance_share;

  LOCKSTEP_PORTABLE void operator()(Index c) const {
    double mean = running_mean[c];
    double variance = running_variance[c];
    if (sums != nullptr) {
      const double count = layout.summed(*state);
      mean = sums[c] / count;
      variance = sums[layout.channels + c] / count - mean * mean;
      variance = variance < 0 ? 0 : variance;
      // A single value says nothing of the variance.
      const double unbiased = count > 1 ? variance * count / (count - 1) : running_variance[c];
      const double share = static_cast<double>(state->rows) * state->sample_weight;
      mean_share[c] = static_cast<float>(share * mean);
      variance_share[c] = static_cast<float>(share * unbiased);
    }
    center[c] = static_cast<float>(mean);
    gain[c] = static_cast<float>(1 / sqrt(variance + epsilon));
    scale[c] = weight != nullptr ? gain[c] * weight[c] : gain[c];
  }
};

/// FoldNorm, for one filter.
struct FoldedFilter {
  Index taps;
  const float *weight, *bias, *center, *scale, *shift;
  float *folded_weight, *folded_bias;

  LOCKSTEP_PORTABLE void operator()(Index c) const {
    const float factor = scale[c];
    for (Index i = c * taps; i < (c + 1) * taps; ++i) folded_weight[i] = weight[i] * factor;
    folded_bias[c] =
        ((bias != nullptr ? bias[c] : 0) - center[c]) * factor + (shift != nullptr ? shift[c] : 0);
  }
};

/// NormBackward's first stage, for one channel: the two means that it takes away from dy.
struct NormSlopes {
  ChannelLayout layout;
  const StepState* state;
  const double* sums;
  const float* gain;
  float *offset, *slope;

  LOCKSTEP_PORTABLE void operator()(Index c) const {
    const double count = layout.summed(*state);
    offset[c] = static_cast<float>(sums[c] / count);
    slope[c] = static_cast<float>(sums[layout.channels + c] / count * gain[c] * gain[c]);
  }
};

}  // namespace lockstep
