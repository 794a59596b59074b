#include <array>
#include <cmath>
#include <functional>
#include <limits>
#include <nlohmann/json.hpp>

#include "core/stopwatch.h"
#include "core/text.h"
#include "launch/commands.h"
#include "train/datasets.h"
#include "train/feed.h"
#include "train/replica.h"

namespace lockstep {
namespace {

struct Measurement {
  Index steps = 0;
  double samples = 0;
  double seconds = 0;
};

/// Warms up for a fifth of the time, then measures.
Measurement measure(double seconds, const Sampler& sampler, World& world,
                    const std::function<void(Index)>& run_pass) {
  Index number = 0;
  Measurement result;
  for (const double limit : {seconds / 5, seconds}) {
    result = {};
    const Stopwatch watch;
    // The ranks agree on when to stop, at the cost that a training step pays to agree.
    for (std::array expired{0.0}; expired[0] == 0; world.sum(expired)) {
      result.samples += sampler.shard(number).global_rows;
      for (int pass = 0; pass < sampler.passes(); ++pass) run_pass(number++);
      result.seconds = watch.seconds();
      expired[0] = ++result.steps >= 3 && result.seconds >= limit ? 1 : 0;
    }
  }
  return result;
}

void fill_with_noise(const BatchMemory& batch, int classes, Random random) {
  for (int row = 0; std::cmp_less(row, batch.rows.size()); ++row) {
    batch.rows[row] = {static_cast<std::int32_t>(random.child("labels").bits(row) % classes)};
  }
  for (std::size_t i = 0; i < batch.pixels.size(); ++i) {
    batch.pixels[i] = static_cast<std::byte>(random.bits(i));
  }
}

Measurement time_steps(Config& config, Device& device, double seconds, World& world) {
  const Graph& graph = config.model.graph;
  world.together([&] { config.data.preprocessing.settle(graph.input(), nullptr); });
  const Sampler sampler = training_sampler(config, nullptr, world);
  Replica replica(plan_training(config, sampler, DataType::uint8, device.reduces(), device, world),
                  *device.backend);
  replica.load(initial_weights(graph, config.random("weights")),
               {first_solver_state(config.run.device.precision), {}}, world);

  HostBatches batches(*device.backend, replica.network());
  Random random = config.random("noise").child(world.rank());
  for (const BatchMemory& batch : batches.slots()) {
    random = random.child(0);
    fill_with_noise(batch, graph.output().shape.channels, random);
  }
  Pipeline pipeline(*device.backend, replica.executor(), replica.network().input,
                    replica.network().output);
  return measure(seconds, sampler, world, [&](Index pass) {
    // A small rate, so that no recipe diverges on noise.
    batches.submit(pass, sampler, std::min(config.solver.lr, 1e-3), pipeline);
    if (pipeline.full()) pipeline.collect();
  });
}

Measurement time_loader(Config& config, const Device& device, double seconds, Context context) {
  config.data.test.clear();
  const Datasets datasets = open_datasets(config, true, context.world, context.console);
  const Loader::Job job{*datasets.train, datasets.training,
                        training_sampler(config, datasets.train.get(), context.world),
                        device.workers(config.data.workers)};
  const HostBatches batches(
      *device.backend,
      build_network(config.model.graph, {job.sampler.capacity(), datasets.type()}));
  Loader loader(job, {0, std::numeric_limits<Index>::max()}, batches.slots());
  return measure(seconds, job.sampler, context.world, [&](Index pass) {
    context.world.together([&] { loader.wait(pass); });
    loader.release();
  });
}

}  // namespace

void run_bench(const BenchArguments& arguments, Context context) {
  auto& [world, console] = context;
  Config config = arguments.config.load(world);
  Device device = open_device(config.run.device, !arguments.loader, world, console);
  const Measurement result = arguments.loader
                                 ? time_loader(config, device, arguments.seconds, context)
                                 : time_steps(config, device, arguments.seconds, world);

  const double rate = result.samples / result.seconds;
  const double step_ms = 1e3 * result.seconds / static_cast<double>(result.steps);
  if (arguments.json) {
    const nlohmann::ordered_json report{
        {"samples_per_second", rate}, {"step_ms", step_ms},
        {"steps", result.steps},      {"batch_size", config.solver.batch_size},
        {"ranks", world.size()},      {"device", device.backend->description()}};
    console.result("{}", report.dump());
  } else {
    console.result("{} samples/s: {:.3f} ms per batch of {}, over {}",
                   with_commas(std::llround(rate)), step_ms, config.solver.batch_size,
                   counted(result.steps, "step"));
  }
}

}  // namespace lockstep
