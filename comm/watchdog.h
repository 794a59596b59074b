#pragma once

#include <atomic>
#include <thread>

#include "comm/world.h"
#include "core/portable.h"

namespace lockstep {

/// Ends the job when this rank makes no progress for `timeout` seconds.
class Watchdog {
 public:
  Watchdog(const World& world, double timeout);

  /// Reports progress, and the step that the job has reached.
  void beat(Index step) {
    step_.store(step, std::memory_order_relaxed);
    beats_.fetch_add(1, std::memory_order_relaxed);
  }

 private:
  void watch(const std::stop_token& stop, const World& world, double timeout);

  std::atomic<Index> step_ = 0;
  std::atomic<Index> beats_ = 0;
  std::jthread thread_;
};

}  // namespace lockstep
