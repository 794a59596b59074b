#pragma once

#include <vector>

#include "data/loader.h"
#include "layers/network.h"
#include "runtime/pipeline.h"

namespace lockstep {

/// Host copies of a network's input, for a Loader to fill and a Pipeline to send.
class HostBatches {
 public:
  /// Enough for those in flight, and as many again being read.
  static int count(const Network& network) {
    return 2 * Pipeline::depth * network.steps_per_launch;
  }

  HostBatches(Backend& backend, const Network& network);

  const std::vector<BatchMemory>& slots() const { return slots_; }
  /// Completes a pass's input with its state, and queues it.
  void submit(Index pass, const Sampler& sampler, double learning_rate, Pipeline& pipeline);

 private:
  std::vector<Memory> memory_;
  std::vector<BatchMemory> slots_;
  std::size_t state_offset_;
  int views_;
};

/// What one pass gave on this rank. It lasts until the next is submitted.
struct PassResults {
  Shard shard;
  const SolverState* solver;
  const std::byte* rows;  ///< Scores or logits, as the network's goal has it.

  std::span<const Score> scores() const {
    return {reinterpret_cast<const Score*>(rows), static_cast<std::size_t>(shard.rows)};
  }
};

/// Runs a network over consecutive passes of a dataset.
class Feed {
 public:
  /// The job must outlive it.
  Feed(Backend& backend, Executor& executor, const Network& network, const Loader::Job& job,
       Range passes);

  Index submitted() const { return submitted_; }
  int in_flight() const { return pipeline_.in_flight(); }
  bool full() const { return pipeline_.full(); }

  /// Waits for the next pass's batch. Bad data shows here, before the device sees it.
  void fetch() { loader_.wait(submitted_); }
  void submit(double learning_rate = 0) {
    batches_.submit(submitted_++, sampler_, learning_rate, pipeline_);
  }
  /// Waits for the oldest pass in flight.
  PassResults collect();

 private:
  const Sampler& sampler_;
  const Network& network_;
  HostBatches batches_;
  Loader loader_;
  Pipeline pipeline_;
  Index submitted_;
};

}  // namespace lockstep
