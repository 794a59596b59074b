#pragma once

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <map>
#include <span>
#include <string>
#include <vector>

#include "core/portable.h"

namespace lockstep {

enum class DataType : std::uint8_t { uint8, float32 };

constexpr std::size_t size_of(DataType type) { return type == DataType::uint8 ? 1 : 4; }

/// Values on the host in PyTorch's layout, as files hold them.
struct Tensor {
  std::vector<Index> dims;
  std::vector<float> values;

  bool operator==(const Tensor&) const = default;
};

using Tensors = std::map<std::string, Tensor>;

inline bool all_finite(std::span<const float> values) {
  return std::ranges::all_of(values, [](float value) { return std::isfinite(value); });
}

}  // namespace lockstep
