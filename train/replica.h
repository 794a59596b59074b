#pragma once

#include <map>
#include <string>

#include "data/sample_maker.h"
#include "data/sampler.h"
#include "layers/arena.h"
#include "runtime/tuner.h"
#include "train/config.h"
#include "train/footprint.h"
#include "train/updates.h"

namespace lockstep {

/// One rank's whole training step: forward, backward, reductions and updates.
struct TrainingNetwork {
  Network network;
  SolverViews solver;
};

/// What a step is given.
struct Supply {
  DataType source = DataType::uint8;
  std::optional<Cutting> cutting{};
  std::optional<Shelf> shelf{};
  bool targets = false;
};

TrainingNetwork build_training(const Config& config, const Sampler& sampler, const Supply& supply,
                               bool reduce, const Optimizations& optimize);

struct TrainingPlan {
  PlannedNetwork planned;
  SolverViews solver;
  Choices choices;
};

/// Every rank calls it, and all throw if the step does not fit on any.
TrainingPlan plan_training(const Config& config, const Sampler& sampler, const Supply& supply,
                           bool reduce, Device& device, World& world);

/// What a solver keeps besides the model.
struct SolverMemory {
  SolverState state;
  std::map<std::string, Arena> arenas;
};

/// One rank's copy of the model and of the solver's memory, on its device.
class Replica {
 public:
  /// Every rank must make this call.
  Replica(TrainingPlan plan, Backend& backend);

  const Network& network() const { return network_; }
  Executor& executor() { return executor_; }
  /// For a network that evaluates the model between steps.
  Borrowed lend_to(const Network& other) const {
    return {{{other.weights.buffer, executor_.address(views_.model)}}, executor_.arena()};
  }

  /// Every rank calls it, and gets what rank 0 gives.
  void load(Arena model, SolverMemory solver, const World& world);
  Arena model() { return read(views_.model); }
  SolverMemory solver();

 private:
  Arena read(const View& view);

  Network network_;
  SolverViews views_;
  Executor executor_;
};

}  // namespace lockstep
