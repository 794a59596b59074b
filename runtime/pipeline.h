#pragma once

#include <array>
#include <cstddef>
#include <memory>

#include "runtime/executor.h"

namespace lockstep {

/// Feeds an executor so that the device never waits for the host: the next input travels while
/// this step computes, and results are read a step late.
class Pipeline {
 public:
  static constexpr int depth = 2;

  Pipeline(Backend& backend, Executor& executor, const View& input, const View& output);
  Pipeline(const Pipeline&) = delete;
  Pipeline& operator=(const Pipeline&) = delete;
  /// Waits for the steps in flight, which still use its memory.
  ~Pipeline();

  int in_flight() const { return static_cast<int>(submitted_ - collected_); }

  /// Whether to collect before the next submit.
  bool full() const { return in_flight() >= (backend_.synchronous() ? 1 : depth); }

  /// Queues a step; fewer than `depth` may be in flight. `input` is from allocate_host, and must
  /// stay as it is until the step is collected.
  void submit(const std::byte* input, bool last_pass = true);

  /// Waits for the oldest step in flight. Its output lasts until the next submit.
  const std::byte* collect();

 private:
  struct Slot {
    Memory staged;
    Memory output;
    std::unique_ptr<Event> arrived;
    std::unique_ptr<Event> finished;
  };

  Backend& backend_;
  Executor& executor_;
  View input_;
  View output_;
  std::array<Slot, depth> slots_;
  std::size_t submitted_ = 0;
  std::size_t collected_ = 0;
};

}  // namespace lockstep
