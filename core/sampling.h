#pragma once

#include <cmath>
#include <cstdint>

#include "core/portable.h"
#include "core/shape.h"

// The arithmetic of resizing a picture, which the loader and the devices share.
namespace lockstep {

enum class Interpolation : std::uint8_t { bilinear, bicubic };

/// Along one direction, `count` outputs of `step` inputs each, from `start`.
struct Sampling {
  double start = 0;
  double step = 1;
  int count = 1;

  /// Each output is then just one input.
  LOCKSTEP_PORTABLE bool copies() const {
    return step == 1 && start == static_cast<double>(static_cast<Index>(start));
  }

  LOCKSTEP_PORTABLE double center(Index output) const {
    return start + (static_cast<double>(output) + 0.5) * step;
  }

  /// The inputs within `bounds` that a range of the outputs draws on.
  LOCKSTEP_PORTABLE Range reach(Range outputs, Range bounds, Interpolation interpolation) const {
    const auto clamp = [](Index value, Index least, Index most) {
      if (value < least) return least;
      return value > most ? most : value;
    };
    const double radius = interpolation == Interpolation::bilinear ? 1 : 2;
    const double support = copies() ? 0.5 : radius * fmax(step, 1.0);
    const Index first =
        clamp(llround(center(outputs.begin) - support), bounds.begin, bounds.end - 1);
    return {first, clamp(llround(center(outputs.end - 1) + support), first + 1, bounds.end)};
  }
};

/// A triangle, or Keys' cubic with a = -0.5, at a distance `x` from its middle.
template <class Real>
LOCKSTEP_PORTABLE Real filter_weight(Interpolation interpolation, Real x) {
  if (interpolation == Interpolation::bilinear) return x < 1 ? 1 - x : 0;
  if (x < 1) return (Real{1.5} * x - Real{2.5}) * x * x + 1;
  return x < 2 ? ((Real{-0.5} * x + Real{2.5}) * x - 4) * x + 2 : 0;
}

/// One direction of a PictureCut. The inputs within `bounds` are resized by `resized`, and the
/// window starts at output `first` of those; it may stick out into padding.
struct AxisCut {
  Range bounds;
  Sampling resized;
  Index first = 0;
};

/// Tells a device how to make a row of a batch from a picture of bytes in C, H, W order.
struct PictureCut {
  Index offset = -1;  ///< Of the picture. If negative, the row is zeros.
  Extent picture{};
  AxisCut down{}, across{};
  bool mirrored = false;
  bool reversed_channels = false;
};

}  // namespace lockstep
