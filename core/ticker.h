#pragma once

#include <chrono>
#include <condition_variable>
#include <mutex>
#include <thread>
#include <utility>

namespace lockstep {

/// Calls `tick` on a thread of its own after each nap of `seconds`, until the result is destroyed.
template <class Tick>
std::jthread every(double seconds, Tick tick) {
  return std::jthread([seconds, tick = std::move(tick)](const std::stop_token& stop) {
    std::mutex mutex;
    std::unique_lock lock(mutex);
    std::condition_variable_any never;
    const std::chrono::duration<double> nap(seconds);
    while (!never.wait_for(lock, stop, nap, [&] { return stop.stop_requested(); })) tick();
  });
}

}  // namespace lockstep
