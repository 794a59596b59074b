#pragma once

#include <condition_variable>
#include <cstddef>
#include <cstdint>
#include <exception>
#include <mutex>
#include <span>
#include <thread>
#include <vector>

#include "data/dataset.h"
#include "data/sampler.h"

namespace lockstep {

/// Room for one rank's batch. Rows past the shard get `padding` for a label and zeros for pixels.
struct BatchMemory {
  std::span<std::int32_t> labels;
  std::span<std::byte> pixels;
  std::int32_t padding = -1;
};

/// Reads batches ahead of their use, into a ring of the caller's memory.
class Loader {
 public:
  /// Step s goes into slot s % slots.size(). With no workers, `wait` does the reading.
  Loader(const Dataset& dataset, LabelLimit limit, const Sampler& sampler, Range steps,
         std::vector<BatchMemory> slots, int workers);

  /// Returns when the step's batch is whole, or throws what reading it threw.
  void wait(Index step);
  /// Frees the slot of the oldest step that was waited for.
  void release();

 private:
  struct Progress {
    int parts_done = 0;
    std::exception_ptr error;
  };

  void work(const std::stop_token& stop);
  void fill(RecordReader& reader, Index step, int part) const;
  std::size_t slot_of(Index step) const { return step % slots_.size(); }

  const Dataset& dataset_;
  LabelLimit limit_;
  Sampler sampler_;
  Range steps_;  ///< Those not yet released.
  std::vector<BatchMemory> slots_;
  int parts_;  ///< Into which a batch is cut, so that the workers share it.
  RecordReader own_reader_;

  std::mutex mutex_;
  std::condition_variable_any slot_freed_;
  std::condition_variable batch_done_;
  Index next_task_;  ///< Counts parts from step 0.
  std::vector<Progress> progress_;
  std::vector<std::jthread> workers_;
};

}  // namespace lockstep
