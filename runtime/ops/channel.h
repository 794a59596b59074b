#pragma once

#include "runtime/math/channel.h"
#include "runtime/ops/access.h"

// The ops that sum over, or scale, each channel of a batch. Batch norm is made of them, with room
// for an allreduce of the sums in between.
namespace lockstep {

/// Adds up the rows of a matrix that is as wide as `sums`.
struct ColumnSum {
  static constexpr std::string_view name = "column_sum";
  View x, sums;

  Index columns() const { return sums.count(); }
  Index rows() const { return x.count() / columns(); }
  Access access() const { return {{x}, {sums}}; }
};

/// Two sums in fp64 per channel, leaving out the rows that pad the batch: first those of x and then
/// those of x², or if `dy` is present, those of dy and of dy (x - center). The latter also give the
/// gradients of a ChannelAffine's parameters. An absent center is 0, and an absent gain 1.
struct ChannelSums {
  static constexpr std::string_view name = "channel_sums";
  ChannelLayout layout;
  View state, x, sums;
  View dy{}, center{}, gain{}, dweight{}, dbias{};
  /// The gradient is then dy plus `more_dy` where `mask` is set, and `gated` gets it.
  View mask{}, more_dy{}, gated{};

  Access access() const {
    return {{state, x, dy, center, gain, mask, more_dy}, {sums, dweight, dbias, gated}};
  }
};

/// Gives batch norm's center, its gain (one over the deviation) and its scale (gain times weight),
/// from `sums`, or without them from the running statistics. With sums it also writes this rank's
/// share of the batch's statistics, which add up over the ranks and passes like gradients.
struct NormFactors {
  static constexpr std::string_view name = "norm_factors";
  ChannelLayout layout;
  double epsilon = 0;
  View state, sums, weight, running_mean, running_variance;
  View center, gain, scale, mean_share, variance_share;

  Access access() const {
    return {{state, sums, weight, running_mean, running_variance},
            {center, gain, scale, mean_share, variance_share}};
  }
};

/// y = (x - center) scale + shift + residual, and 0 in the rows that pad the batch. Only the scale
/// must be present. `mask` gets a bit per value, lowest first, that is set where y is above 0; it
/// needs the channels to be a multiple of 8.
struct ChannelAffine {
  static constexpr std::string_view name = "channel_affine";
  ChannelLayout layout;
  bool relu = false;
  View state, x, center, scale, shift, y;
  View residual{}, mask{};

  Access access() const { return {{state, x, center, scale, shift, residual}, {y, mask}}; }
};

/// Batch norm's dx, from the ChannelSums of dy. It is 0 in the rows that pad the batch.
struct NormBackward {
  static constexpr std::string_view name = "norm_backward";
  ChannelLayout layout;
  View state, x, dy, sums, center, gain, scale, dx;
  View mask{};  ///< Where it is not set, dy counts as 0.

  Access access() const { return {{state, x, dy, sums, center, gain, scale, mask}, {dx}}; }
};

/// Gives the weights and the bias of a convolution that also does the ChannelAffine after it.
struct FoldNorm {
  static constexpr std::string_view name = "fold_norm";
  View weight, bias, center, scale, shift, folded_weight, folded_bias;

  Access access() const {
    return {{weight, bias, center, scale, shift}, {folded_weight, folded_bias}};
  }
};

}  // namespace lockstep
