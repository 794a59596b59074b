#include "train/replica.h"

#include <utility>

#include "train/choices.h"

namespace lockstep {

TrainingNetwork build_training(const Config& config, const Sampler& sampler, const Supply& supply,
                               bool reduce, const Optimizations& optimize) {
  const Graph& graph = config.model.graph;
  const Precision precision = config.run.device.precision;
  TrainingNetwork training;
  training.network =
      build_network(graph, {.batch = sampler.capacity(),
                            .source = supply.source,
                            .normalization = config.data.preprocessing.normalization,
                            .goal = Goal::gradients,
                            .precision = precision,
                            .reduce = reduce,
                            .accumulate = sampler.passes() > 1,
                            .optimize = optimize,
                            .label_smoothing = static_cast<float>(config.model.label_smoothing),
                            .random = config.random("layers"),
                            .cutting = supply.cutting,
                            .targets = supply.targets});
  training.solver = add_updates(training.network, graph, config.solver, precision);
  return training;
}

TrainingPlan plan_training(const Config& config, const Sampler& sampler, const Supply& supply,
                           bool reduce, Device& device, World& world) {
  TrainingPlan plan;
  const auto plan_by = [&](Choices known, bool times) {
    check_could_fit(config.model.graph, sampler.capacity(), config.run.device.precision, device);
    TrainingNetwork training = build_training(config, sampler, supply, reduce, device.optimize);
    Tuner tuner(*device.backend, device.optimize, std::move(known), times);
    PlannedNetwork planned =
        plan_to_fit(std::move(training.network), config.model.graph, device, nullptr, &tuner);
    plan = {std::move(planned), training.solver, tuner.used()};
  };

  if (!device.optimize.times_choices()) {
    world.together([&] { plan_by({}, false); });
    return plan;
  }

  // Rank 0 chooses for all, so that one record repeats every rank's bits.
  world.on_first_rank([&] {
    plan_by(known_choices(config.run.dir), true);
    cache_choices(plan.choices);
  });
  std::string choices = encode_choices(plan.choices);
  world.broadcast(choices);
  world.together([&] {
    if (world.rank() > 0) plan_by(decode_choices(choices), false);
  });
  return plan;
}

Replica::Replica(TrainingPlan plan, Backend& backend)
    : network_(std::move(plan.planned.network)),
      views_(std::move(plan.solver)),
      executor_(plan.planned.plan, backend) {}

void Replica::load(Arena model, SolverMemory solver, const World& world) {
  const auto share = [&](const View& view, auto& values) {
    world.broadcast(std::as_writable_bytes(std::span(values)));
    if constexpr (std::is_same_v<decltype(values), Arena&>) {
      if (view.buffer == network_.weights.buffer) return write_weights(network_, values, executor_);
    }
    executor_.write(view, values.data());
  };
  model.resize(views_.model.count());
  share(views_.model, model);
  std::array state{solver.state};
  share(network_.solver, state);
  for (const auto& [name, view] : views_.arenas) {
    // A run that starts has no arenas: its moments are zeros, and its weights are the model's.
    Arena arena = name == trained_weights && !solver.arenas.contains(name)
                      ? model
                      : std::move(solver.arenas[name]);
    arena.resize(view.count());
    share(view, arena);
  }
}

SolverMemory Replica::solver() {
  SolverMemory memory;
  executor_.read(network_.solver, &memory.state);
  for (const auto& [name, view] : views_.arenas) memory.arenas[name] = read(view);
  return memory;
}

Arena Replica::read(const View& view) {
  Arena arena = fresh_floats(view.count());
  executor_.read(view, arena.data());
  return arena;
}

}  // namespace lockstep
