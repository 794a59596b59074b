#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "core/fields.h"
#include "data/pictures/resampler.h"
#include "data/record.h"

namespace lockstep {

/// How a picture of any size becomes a model's input: resized, then cropped about its centre.
struct Framing {
  enum class Rounding : std::uint8_t { even, down };

  std::vector<int> resize{};  ///< Empty, the shorter side, or height and width.
  Interpolation interpolation = Interpolation::bilinear;
  ChannelOrder order = ChannelOrder::unknown;
  bool keep_size = false;
  Rounding rounding = Rounding::even;
  int views = 1;

  /// Whether raw records may be of another size than the input.
  bool crops() const { return keep_size || !resize.empty(); }

  Fields fields();
  /// `place` is the section's.
  void validate(const Shape& input, const std::string& place) const;
};

/// A box of random area, as a share of the picture's, and of random width over height.
struct RandomBox {
  bool enabled = false;
  std::vector<double> scale;
  std::vector<double> ratio;

  Fields fields();
};

/// The random changes to training pictures.
struct Augmentation {
  enum class Padding : std::uint8_t { constant, reflect };

  RandomBox resized_crop{false, {0.08, 1}, {3.0 / 4, 4.0 / 3}};
  bool crop = false;
  int padding = 0;
  Padding padding_mode = Padding::constant;
  bool flip = false;
  bool jitter = false;
  double brightness = 0;
  double contrast = 0;
  double saturation = 0;
  double hue = 0;
  RandomBox erasing{false, {0.02, 0.33}, {0.3, 3.3}};
  double erasing_chance = 0.5;
  double mixup = 0;
  double cutmix = 0;
  double mix_chance = 1;

  Fields fields();
  Fields crop_fields();
  Fields jitter_fields();
  Fields erasing_fields();
  void validate(const Shape& input, const std::string& place) const;

  bool mixes() const { return mixup > 0 || cutmix > 0; }
  bool only_moves_pixels() const { return !jitter && !erasing.enabled && !mixes(); }
  bool any() const {
    return resized_crop.enabled || crop || flip || jitter || erasing.enabled || mixes();
  }
};

}  // namespace lockstep
