#pragma once

#include <string>

#include "core/portable.h"

namespace lockstep {

struct Extent {
  int height = 1;
  int width = 1;

  LOCKSTEP_PORTABLE Index area() const { return Index{height} * width; }
  bool operator==(const Extent&) const = default;
};

/// The shape of one sample. A plain vector is a single position with a channel per feature.
struct Shape {
  int channels = 0;
  Extent extent{};

  LOCKSTEP_PORTABLE Index size() const { return channels * extent.area(); }
  bool flat() const { return extent.area() == 1; }
  bool operator==(const Shape&) const = default;
};

/// "20x24x24", or "500" for a vector.
inline std::string to_string(const Shape& shape) {
  std::string channels = std::to_string(shape.channels);
  if (shape.flat()) return channels;
  return channels + "x" + std::to_string(shape.extent.height) + "x" +
         std::to_string(shape.extent.width);
}

}  // namespace lockstep
