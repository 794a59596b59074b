#include "comm/watchdog.h"

#include <algorithm>
#include <chrono>
#include <condition_variable>
#include <mutex>

#include "core/text.h"

namespace lockstep {

Watchdog::Watchdog(const World& world, double timeout)
    : thread_(
          [this, &world, timeout](const std::stop_token& stop) { watch(stop, world, timeout); }) {}

void Watchdog::watch(const std::stop_token& stop, const World& world, double timeout) {
  const std::chrono::duration<double> nap(std::min(timeout / 10, 1.0));
  std::mutex mutex;
  std::unique_lock lock(mutex);
  std::condition_variable_any never;
  Index seen = 0;
  // Counts naps and not the clock, so that a job which is suspended as a whole does not time out.
  double quiet = 0;
  while (!never.wait_for(lock, stop, nap, [&] { return stop.stop_requested(); })) {
    const Index beats = beats_.load(std::memory_order_relaxed);
    quiet = std::exchange(seen, beats) == beats ? quiet + nap.count() : 0;
    if (quiet >= timeout) {
      world.abort(Failure(
          "no progress for {} after step {}; a rank or a link may be down (run.stall_timeout)",
          format_duration(timeout), step_.load(std::memory_order_relaxed)));
    }
  }
}

}  // namespace lockstep
