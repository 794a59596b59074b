#pragma once

#include <cstdint>
#include <vector>

#include "core/shape.h"

namespace lockstep {

struct Box {
  Range rows;
  Range columns;

  static Box of(Extent extent) { return {{0, extent.height}, {0, extent.width}}; }
  Extent extent() const {
    return {static_cast<int>(rows.size()), static_cast<int>(columns.size())};
  }
};

/// A view of a picture's bytes. Cropping, turning, mirroring and reordering it move nothing.
struct Pixels {
  const std::uint8_t* data = nullptr;
  Shape shape;
  Index channel_step = 0;
  Index row_step = 0;
  Index column_step = 0;

  /// C, H, W
  static Pixels planar(const std::uint8_t* data, const Shape& shape) {
    return {data, shape, shape.extent.area(), shape.extent.width, 1};
  }

  /// H, W, C
  static Pixels interleaved(const std::uint8_t* data, const Shape& shape) {
    return {data, shape, 1, Index{shape.extent.width} * shape.channels, shape.channels};
  }

  const std::uint8_t* row(Index y) const { return data + y * row_step; }
  Pixels part(const Box& box) const;
  Pixels upside_down() const;
  Pixels mirrored() const;
  Pixels transposed() const;

  /// Writes it in C, H, W order.
  void copy_planar(std::uint8_t* out) const;
  /// Itself if each row is packed in W, C order, and otherwise such a copy in `storage`.
  Pixels as_interleaved(std::vector<std::uint8_t>& storage) const;
};

/// ITU-R 601's weights, rounded as Pillow rounds them.
inline std::uint8_t luma(unsigned red, unsigned green, unsigned blue) {
  return static_cast<std::uint8_t>((19595 * red + 38470 * green + 7471 * blue + 32768) >> 16U);
}

}  // namespace lockstep
