#pragma once

#include <string_view>
#include <vector>

#include "runtime/view.h"

namespace lockstep {

/// What an op touches, from which its buffers' lifetimes and its waits are derived.
struct Access {
  std::vector<View> reads;
  std::vector<View> writes;
};

}  // namespace lockstep
