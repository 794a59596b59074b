#pragma once

#include <vector>

#include "data/loader.h"
#include "layers/network.h"
#include "runtime/pipeline.h"
#include "train/tally.h"

namespace lockstep {

/// Host copies of a network's input, for a Loader to fill and a Pipeline to send.
class HostBatches {
 public:
  /// Enough for those in flight, and as many again being read.
  static constexpr int count = 2 * Pipeline::depth;

  HostBatches(Backend& backend, const Network& network);

  const std::vector<BatchMemory>& slots() const { return slots_; }
  /// Completes a step's input with its state, and returns all of it.
  const std::byte* seal(const StepState& state);

 private:
  std::vector<Memory> memory_;
  std::vector<BatchMemory> slots_;
  std::size_t state_offset_;
};

LabelLimit label_limit(const Graph& graph);

/// Runs a network over consecutive steps of a dataset.
class Feed {
 public:
  struct Source {
    const Dataset& dataset;
    LabelLimit labels;
    Sampler sampler;
    int workers;
  };

  Feed(Backend& backend, Executor& executor, const Network& network, const Source& source,
       Range steps);

  Index submitted() const { return submitted_; }
  Index collected() const { return submitted_ - pipeline_.in_flight(); }

  bool full() const { return pipeline_.full(); }

  /// Waits for the next step's batch. Bad data shows here, before the device sees it.
  void fetch() { loader_.wait(submitted_); }
  void submit(double learning_rate = 0);
  /// Waits for the oldest step in flight, and adds this rank's samples to `tally`.
  void collect(Tally& tally);

 private:
  Sampler sampler_;
  HostBatches batches_;
  Loader loader_;
  Pipeline pipeline_;
  Index submitted_;
};

}  // namespace lockstep
