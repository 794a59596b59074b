#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "core/hash.h"
#include "core/shape.h"
#include "core/tensor.h"

namespace lockstep {

/// The newest dataset format that this build reads, and the one that it writes.
inline constexpr int dataset_version = 1;

/// One sample. It does not own its pixels, which are in C, H, W order.
struct Record {
  Shape shape;
  DataType type = DataType::uint8;
  std::span<const std::byte> pixels;
  std::int32_t label = 0;
  bool encoded = false;  ///< `pixels` is a picture file, and the shape is unknown.

  std::uint32_t checksum() const { return static_cast<std::uint32_t>(hash_of(pixels)); }
};

/// What a database made by Lockstep says of itself. One made by Caffe leaves it all empty.
struct DatasetInfo {
  std::vector<std::string> class_names{};
  std::string channel_order{};  ///< "grey" or "rgb"
  std::int32_t largest_label = -1;
};

}  // namespace lockstep
