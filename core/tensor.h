#pragma once

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <map>
#include <span>
#include <string>
#include <vector>

#include "core/data_type.h"

namespace lockstep {

/// Values on the host in PyTorch's layout, as files hold them.
struct Tensor {
  std::vector<Index> dims;
  std::vector<float> values;

  /// Whether it has values, and as many as its dimensions say.
  bool is_whole() const {
    double count = 1;  // A double cannot wrap around.
    for (const Index size : dims) count *= static_cast<double>(std::max<Index>(size, 0));
    return count > 0 && count == static_cast<double>(values.size());
  }

  bool operator==(const Tensor&) const = default;
};

using Tensors = std::map<std::string, Tensor>;

inline bool all_finite(std::span<const float> values) {
  int flaws = 0;  // With no early exit, the compiler vectorises it.
  for (const float value : values) flaws |= std::isfinite(value) ? 0 : 1;
  return flaws == 0;
}

}  // namespace lockstep
