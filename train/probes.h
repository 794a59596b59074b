#pragma once

#include "comm/world.h"
#include "runtime/backend.h"

// Short trials of a rank's hardware, whose right answers are known.
namespace lockstep {

struct Probe {
  /// Rounding stays far below it.
  static constexpr double tolerance = 1e-4;

  double seconds = 0;
  double error = 0;  ///< The largest, as a share of the largest right value; infinite for a NaN.
};

/// Sums `count` small whole numbers as gradients are summed. Every rank calls it.
Probe probe_allreduce(Backend& backend, Index count, const World& world);

/// Takes the gradients of a small network, and compares them with one CPU thread's.
Probe probe_device(Backend& backend);

/// Whether a small residual network trains and predicts alike with `optimize` and with none of it.
bool optimizations_hold(Backend& backend, const Optimizations& optimize, Precision precision);

}  // namespace lockstep
