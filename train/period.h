#pragma once

#include <cstdint>

#include "core/fields.h"

namespace lockstep {

/// A stretch of training: `500`, `500 steps` or `5 epochs`, and for some keys a time such as `10m`.
struct Period {
  enum class Unit : std::uint8_t { unset, bare, steps, epochs, seconds };

  Unit unit = Unit::unset;
  double amount = 0;

  /// Rounded up. It is 0 for a period that is unset or a time.
  Index in_steps(Index steps_per_epoch) const;
  /// Whether one of its multiples ends with `step`.
  bool ends_at(Index step, Index steps_per_epoch) const;
};

Codec period(Period& target);
Codec period_or_duration(Period& target);

}  // namespace lockstep
