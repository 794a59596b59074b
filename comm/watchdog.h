#pragma once

#include <atomic>
#include <memory>
#include <thread>
#include <vector>

#include "comm/stall.h"
#include "comm/world.h"

namespace lockstep {

/// Ends the job when no rank makes progress for `timeout` seconds, and names the rank at fault.
///
/// A thread on each rank reports to one on rank 0, which judges. The others end the job only if
/// rank 0 stops answering. Every rank must make and destroy it together.
class Watchdog {
 public:
  Watchdog(const World& world, double timeout);
  Watchdog(const Watchdog&) = delete;
  Watchdog& operator=(const Watchdog&) = delete;
  ~Watchdog();

  /// Reports progress, what this rank turns to, and the steps that are done.
  void beat(Activity activity, Index step) {
    activity_.store(activity, std::memory_order_relaxed);
    step_.store(step, std::memory_order_relaxed);
    beats_.fetch_add(1, std::memory_order_relaxed);
  }

 private:
  class Reports;

  Vitals vitals() const;
  void look();

  const World& world_;
  double timeout_;
  double nap_;
  std::atomic<Activity> activity_ = Activity::starting;
  std::atomic<Index> step_ = 0;
  std::atomic<Index> beats_ = 0;
  std::vector<Watched> ranks_;
  Index beats_seen_ = 0;
  double quiet_ = 0;
  std::unique_ptr<Reports> reports_;
  std::jthread thread_;
};

}  // namespace lockstep
