#pragma once

#include <cstddef>
#include <map>
#include <memory>
#include <span>
#include <vector>

#include "runtime/backend.h"
#include "runtime/plan/memory.h"
#include "runtime/plan/waits.h"

namespace lockstep {

/// A program with every decision made, and nothing allocated yet.
struct Plan {
  Program program;
  std::vector<Kernel> kernels;
  MemoryPlan memory;
  Waits waits;
  std::size_t scratch_bytes = 0;  ///< For each of the backend's threads.
};

class Tuner;

/// Without a tuner, every op is done the plain way.
Plan make_plan(Program program, Backend& backend, Tuner* tuner = nullptr);

/// Memory that another executor owns, and does not use while this one runs.
struct Borrowed {
  std::map<int, std::byte*> buffers{};  ///< Persistent ones, by number.
  std::span<std::byte> arena{};         ///< Taken only if it is large enough.
};

/// Gives a plan its memory and runs it, any number of times.
class Executor {
 public:
  /// Every rank must make this call if the program has an allreduce.
  Executor(const Plan& plan, Backend& backend, const Borrowed& borrowed = {});
  Executor(const Executor&) = delete;
  Executor& operator=(const Executor&) = delete;

  /// Queues the program, by replaying its capture. The compute lane has all of it behind it.
  void run(bool last_pass = true) const {
    (last_pass || !early_replay_ ? replay_ : early_replay_)();
  }
  /// Queues the same, op by op.
  void run_uncaptured(bool last_pass = true);
  /// Queues the instructions that `run` leaves out. What they make lasts until the arena is lent.
  void run_once();
  /// Runs all instructions, one at a time, and gives the seconds that each took.
  std::vector<double> time_each();

  std::byte* address(const View& view) const { return buffers_[view.buffer] + view.offset; }

  std::span<std::byte> arena() const { return arena_; }

  /// These come after all that is queued, and wait for it.
  void write(const View& view, const void* from);
  void read(const View& view, void* to);

 private:
  struct Task {
    Lane lane;
    bool last_pass_only;
    bool once;
    std::vector<Event*> after;
    Launch launch;
    std::unique_ptr<Event> done;  ///< Only if another lane waits for it.
  };

  std::byte* own(std::size_t bytes);
  void allocate(const Plan& plan, const Borrowed& borrowed);
  void initialize(const Program& program);
  void copy_and_wait(void* to, const void* from, std::size_t bytes);

  Backend& backend_;
  std::vector<Memory> owned_;
  std::span<std::byte> arena_;
  std::vector<std::byte*> buffers_;
  std::unique_ptr<Event> started_ = backend_.make_event();
  std::unique_ptr<Event> copied_ = backend_.make_event();
  std::map<Lane, std::unique_ptr<Event>> side_lanes_;  ///< Each with the mark of its end.
  std::vector<Task> tasks_;
  Launch replay_;
  Launch early_replay_;  ///< Only if some instructions wait for the last pass.
};

}  // namespace lockstep
