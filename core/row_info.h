#pragma once

#include <cstdint>

namespace lockstep {

/// Marks a row that only pads a short batch. It adds nothing to any gradient or statistic.
inline constexpr std::int32_t padding_label = -1;

/// Where a model's input lies in the picture that it was cut from, in fractions of that picture.
struct Placement {
  float top = 0;
  float left = 0;
  float height = 1;
  float width = 1;  ///< Negative if the input is mirrored; `left` is then its right edge.

  bool operator==(const Placement&) const = default;
};

/// What the host tells the device about one row of a batch, besides its pixels.
struct RowInfo {
  std::int32_t label = padding_label;
  std::int32_t mixed_label = 0;  ///< Of the sample that mixup or cutmix blended in...
  float mixed_share = 0;         ///< ...and its share of the target.
  Placement placement{};
};

}  // namespace lockstep
