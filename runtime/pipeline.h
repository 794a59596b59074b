#pragma once

#include <cstddef>
#include <memory>
#include <vector>

#include "runtime/executor.h"

namespace lockstep {

/// Feeds an executor so that the device never waits for the host: the next input travels while
/// this step computes, and results are read late.
class Pipeline {
 public:
  /// How many launches may be in flight.
  static constexpr int depth = 2;

  /// With a `group` of several, that many steps make one launch. Each must be a last pass.
  Pipeline(Backend& backend, Executor& executor, const View& input, const View& output,
           int group = 1);
  Pipeline(const Pipeline&) = delete;
  Pipeline& operator=(const Pipeline&) = delete;
  /// Waits for the steps in flight, which still use its memory.
  ~Pipeline();

  int in_flight() const { return static_cast<int>(submitted_ - collected_); }
  /// Whether to collect before the next submit.
  bool full() const {
    return in_flight() >= (backend_.synchronous() && group_ == 1 ? 1 : std::ssize(slots_));
  }

  /// Queues a step; fewer than `depth` groups may be in flight. `input` is from allocate_host, and
  /// must stay as it is until the step is collected.
  void submit(const std::byte* input, bool last_pass = true);
  /// Waits for the oldest step in flight. Its output lasts until the next submit.
  const std::byte* collect();

 private:
  struct Slot {
    Memory staged;
    Memory output;
    std::unique_ptr<Event> arrived;
    std::unique_ptr<Event> finished;
    Event* awaited = nullptr;  ///< Its own `finished`, or that of its group's last step.
  };

  Slot& slot(std::size_t step) { return slots_[step % slots_.size()]; }
  void queue_step(const Slot& own, const Launch& run);
  void launch_waiting(bool last_pass);

  Backend& backend_;
  Executor& executor_;
  View input_;
  View output_;
  std::size_t group_;
  std::vector<Slot> slots_;
  std::vector<Launch> groups_;
  std::size_t submitted_ = 0;
  std::size_t launched_ = 0;
  std::size_t collected_ = 0;
};

}  // namespace lockstep
