#pragma once

#include <condition_variable>
#include <cstddef>
#include <cstdint>
#include <exception>
#include <mutex>
#include <span>
#include <thread>
#include <vector>

#include "data/sample_maker.h"
#include "data/sampler.h"

namespace lockstep {

/// Room for one rank's batch. Rows past the shard are marked as padding, with zeros for pixels.
struct BatchMemory {
  std::span<RowInfo> rows;
  std::span<std::byte> pixels;
  std::span<PictureCut> cuts{};  ///< If there are any, the device makes the rows.
  std::span<float> targets{};
};

/// Reads batches ahead of their use, into a ring of the caller's memory.
class Loader {
 public:
  struct Job {
    const Source& source;
    Preparation preparation;
    Sampler sampler;
    int workers = 0;  ///< With none, `wait` does the reading.
    const Shelf* shelf = nullptr;
  };

  /// Pass p goes into slot p % slots.size(). The job must outlive the loader.
  Loader(const Job& job, Range passes, std::vector<BatchMemory> slots);

  /// Returns when the pass's batch is whole, or throws what reading it threw.
  void wait(Index pass);
  /// Frees the slot of the oldest pass that was waited for.
  void release();

 private:
  struct Progress {
    int parts_done = 0;
    std::exception_ptr error;
  };

  void work(const std::stop_token& stop);
  void fill(SampleMaker& maker, Index pass, int part) const;
  int fill_at_once(SampleMaker& maker, const BatchMemory& batch, const Shard& shard,
                   Range rows) const;
  std::size_t slot_of(Index pass) const { return pass % slots_.size(); }

  const Job& job_;
  Range passes_;  ///< Those not yet released.
  std::vector<BatchMemory> slots_;
  int parts_;  ///< Into which a batch is cut, so that the workers share it.
  SampleMaker own_maker_;

  std::mutex mutex_;
  std::condition_variable_any slot_freed_;
  std::condition_variable batch_done_;
  Index next_task_;  ///< Counts parts from pass 0.
  std::vector<Progress> progress_;
  std::vector<std::jthread> workers_;
};

}  // namespace lockstep
