#pragma once

#include <functional>
#include <string>

#include "comm/world.h"
#include "layers/arena.h"
#include "train/feed.h"
#include "train/replica.h"
#include "train/tally.h"

namespace lockstep {

/// Runs a model on every sample of a source exactly once, however many ranks share the work. Every
/// rank makes every call.
class Inference {
 public:
  struct Options {
    Goal goal;
    int rows;  ///< Per rank and batch.
    int workers;
    Precision precision = Precision::fp32;
    Replica* replica = nullptr;  ///< Lends its model and its memory. If null, call `load`.
  };

  Inference(const Graph& graph, const Normalization& normalization, const Source& source,
            const Preparation& preparation, const Options& options, Device& device, World& world);

  void load(const Arena& weights) { executor_.write(planned_.network.weights, weights.data()); }

  /// Gives this rank's part of each batch, in order.
  void run(const std::function<void(const PassResults&)>& on_batch);
  /// For the goal of scores. All ranks get the same totals. `on_batch` gets the samples done so
  /// far.
  Tally score(const std::function<void(Index)>& on_batch);

 private:
  Backend& backend_;
  World& world_;
  Loader::Job job_;
  PlannedNetwork planned_;
  Executor executor_;
};

/// "loss 0.0271, top-1 99.05%, top-5 100.00% on 10,000 samples"
std::string to_string(const Tally& tally);

}  // namespace lockstep
