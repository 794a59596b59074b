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

/// The newest dataset format that this build reads. It writes the oldest that will do.
inline constexpr int dataset_version = 2;

/// One sample. It does not own its pixels, which are in C, H, W order.
struct Record {
  Shape shape;
  DataType type = DataType::uint8;
  std::span<const std::byte> pixels;
  std::int32_t label = 0;
  bool encoded = false;              ///< `pixels` is a picture file, and the shape is unknown.
  std::span<const float> targets{};  ///< What the outputs should be, if the dataset says.

  std::uint32_t checksum() const { return static_cast<std::uint32_t>(hash_of(pixels)); }
  std::uint32_t targets_checksum() const { return static_cast<std::uint32_t>(hash_of(targets)); }
};

/// Of three channels.
enum class ChannelOrder : std::uint8_t { unknown, rgb, bgr };

inline std::string_view name_of(ChannelOrder order) {
  if (order == ChannelOrder::unknown) return "";
  return order == ChannelOrder::rgb ? "rgb" : "bgr";
}

inline bool opposite(ChannelOrder a, ChannelOrder b) {
  return a != b && a != ChannelOrder::unknown && b != ChannelOrder::unknown;
}

/// What a database made by Lockstep says of itself. Of one made by Caffe, at most the order shows.
struct DatasetInfo {
  std::vector<std::string> class_names{};
  ChannelOrder order = ChannelOrder::unknown;
  std::int32_t largest_label = -1;
  int targets = 0;                     ///< How many each record has.
  bool labelled = true;                ///< If not, there are only targets, and no classes.
  std::vector<std::string> columns{};  ///< The inputs' names, if a table's header gave them.
};

/// Throws if the columns of `holder` and those that the model takes both have names, and differ.
void check_columns(const std::vector<std::string>& columns, const std::string& holder,
                   const std::vector<std::string>& wanted);

/// The place in `wanted`, the classes of `owner`, of each of `names`, those of `holder`. It is
/// empty if the labels can stay as they are, and throws if a name has no one place.
std::vector<std::int32_t> renumber_classes(const std::vector<std::string>& names,
                                           const std::string& holder,
                                           const std::vector<std::string>& wanted,
                                           const std::string& owner);

}  // namespace lockstep
