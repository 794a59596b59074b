#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "core/portable.h"

namespace lockstep {

enum class Activity : std::uint8_t { starting, reading, computing, evaluating, saving };

/// What a rank's watchdog tells rank 0's.
struct Vitals {
  Index beats = 0;
  Index step = 0;  ///< How many are done; below 0 for work that has no steps.
  Activity activity = Activity::starting;
  bool waits_for_others = false;
};

/// What a watchdog knows of one rank.
struct Watched {
  std::string identity;
  Vitals vitals{};
  double silence = 0;  ///< Seconds since its last report.
};

/// Whether a job that has made no progress for `quiet` seconds is to end. Starting and saving can
/// rightly take long, so they get more than `timeout` for as long as every rank answers.
bool stalled(const std::vector<Watched>& ranks, double quiet, double timeout);

/// "rank 3 on node7 stopped answering after step 12": the ranks that hold up the others.
std::string blame(const std::vector<Watched>& ranks, double timeout);

}  // namespace lockstep
