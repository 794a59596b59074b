#pragma once

#include <cstdint>

#include "layers/network.h"
#include "train/schedule.h"

namespace lockstep {

struct SolverConfig {
  enum class Type : std::uint8_t { sgd };

  Type type = Type::sgd;
  int batch_size = 0;
  Index steps = -1;  ///< One of these two is set.
  double epochs = -1;
  double lr = 1e-3;
  double momentum = 0;
  bool nesterov = false;
  double weight_decay = 0;
  Schedule schedule;

  Fields fields();
  /// Checks what no single key can. `place` is the section's.
  void validate(const std::string& place) const;

  Index total_steps(Index steps_per_epoch) const;
};

/// Appends an update per bucket to a training network. Returns the solver's state, which is laid
/// out like the weights.
View add_updates(Network& network, const SolverConfig& solver);

}  // namespace lockstep
