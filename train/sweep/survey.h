#pragma once

#include <vector>

#include "train/sweep/ranking.h"

namespace lockstep {

/// What is known of a sweep before it trains.
struct Survey {
  Descriptor lock{};                 ///< On the sweep's folder, held by rank 0.
  std::vector<Standing> finished{};  ///< Only rank 0 has them.
  /// What the ranks are placed for: the CPU only if no variant may take a GPU.
  DeviceConfig::Kind device = DeviceConfig::Kind::cpu;
  double stall_timeout = 0;  ///< The longest.
};

/// Checks each variant's data, starting weights and run folder as `train` would, and then makes the
/// sweep's folder. Every rank calls it.
Survey survey_sweep(const Variants& variants, World& world);

}  // namespace lockstep
