#pragma once

#include <functional>
#include <string>

#include "comm/world.h"
#include "layers/arena.h"
#include "train/feed.h"

namespace lockstep {

/// Scores every sample of a dataset exactly once, however many ranks share the work.
class Evaluator {
 public:
  struct Options {
    int rows;  ///< Per rank and batch.
    int workers;
    std::byte* weights = nullptr;  ///< A replica's, on the device. If null, call `load`.
  };

  Evaluator(const Graph& graph, const Normalization& normalization, const Dataset& dataset,
            const Options& options, Backend& backend, World& world);

  void load(const Arena& weights) { executor_.write(network_.weights, weights.data()); }

  /// Every rank calls it and gets the same totals. `on_batch` gets the share that is done.
  Tally run(const std::function<void(double)>& on_batch);

 private:
  Backend& backend_;
  World& world_;
  Feed::Source source_;
  Network network_;
  Executor executor_;
};

/// "loss 0.0271, top-1 99.05%, top-5 100.00% on 10,000 samples"
std::string to_string(const Tally& tally);

}  // namespace lockstep
