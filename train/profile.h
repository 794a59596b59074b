#pragma once

#include <string>
#include <vector>

#include "runtime/executor.h"

namespace lockstep {

/// What this device does at its best, as measured.
struct Peaks {
  double flops_per_second;  ///< Of a large convolution.
  double bytes_per_second;  ///< Of a sum of arrays that no cache holds.
};

Peaks measure_peaks(Backend& backend, Precision precision);

struct OpProfile {
  std::string label;
  std::string kind;
  double flops = 0;  ///< Of the direct method.
  double bytes = 0;  ///< Each operand once.
  double seconds = 0;

  /// The time that the device's arithmetic or its memory would take, whichever is longer.
  double floor(const Peaks& peaks) const {
    return std::max(flops / peaks.flops_per_second, bytes / peaks.bytes_per_second);
  }
};

/// Runs the program op by op for about `rounds` steps, and gives each op's median time.
std::vector<OpProfile> profile_ops(const Program& program, Executor& executor, int rounds);

}  // namespace lockstep
