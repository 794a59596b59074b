#pragma once

#include <cstdint>

#include "core/portable.h"

namespace lockstep {

/// An RGB picture in planes, or a grey one if all three are the same plane. The adjustments are
/// torchvision's.
struct ColorPlanes {
  std::uint8_t *red, *green, *blue;
  Index area;

  bool grey() const { return red == green; }

  /// A factor of 1 changes nothing.
  void adjust_brightness(float factor) const;
  void adjust_contrast(float factor) const;
  void adjust_saturation(float factor) const;
  /// By a share of the colour wheel, from -0.5 to 0.5.
  void turn_hue(float turn) const;
};

}  // namespace lockstep
