#pragma once

#include <vector>

#include "core/portable.h"

namespace lockstep {

/// Cuts the gradient arena into the slices that are reduced together. `ends` holds, in floats,
/// where each layer's gradients end, in the order that backward finishes them.
std::vector<Range> plan_buckets(const std::vector<Index>& ends);

}  // namespace lockstep
