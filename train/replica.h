#pragma once

#include "layers/arena.h"
#include "runtime/executor.h"
#include "train/config.h"

namespace lockstep {

/// One rank's whole training step: forward, backward, reductions and updates.
struct TrainingNetwork {
  Network network;
  View velocity;
};

/// `rows` is this rank's part of the batch.
TrainingNetwork build_training(const Config& config, int rows, DataType source, bool reduce);

/// One rank's copy of the model and of the solver's state, on its device.
class Replica {
 public:
  /// Every rank must make this call.
  Replica(TrainingNetwork training, Backend& backend);

  const Network& network() const { return training_.network; }
  Executor& executor() { return executor_; }
  std::byte* weights_address() const { return executor_.address(network().weights); }

  void load(const Arena& weights, const Arena& velocity);
  Arena weights() { return read(network().weights); }
  Arena velocity() { return read(training_.velocity); }

 private:
  Arena read(const View& view);

  TrainingNetwork training_;
  Executor executor_;
};

}  // namespace lockstep
