#include "train/replica.h"

#include <utility>

namespace lockstep {

TrainingNetwork build_training(const Config& config, int rows, DataType source, bool reduce) {
  TrainingNetwork training;
  training.network = build_network(config.model.graph, {.batch = rows,
                                                        .source = source,
                                                        .normalization = config.data.normalize,
                                                        .training = true,
                                                        .reduce = reduce,
                                                        .random = config.random("layers")});
  training.velocity = add_updates(training.network, config.solver);
  return training;
}

Replica::Replica(TrainingNetwork training, Backend& backend)
    : training_(std::move(training)), executor_(make_plan(network().program, backend), backend) {}

void Replica::load(const Arena& weights, const Arena& velocity) {
  executor_.write(network().weights, weights.data());
  executor_.write(training_.velocity, velocity.data());
}

Arena Replica::read(const View& view) {
  Arena arena(view.floats());
  executor_.read(view, arena.data());
  return arena;
}

}  // namespace lockstep
