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

/// Warms up for a fifth of the time, then measures. `step` returns its global batch size.
Measurement measure(double seconds, World& world, const std::function<int(Index)>& step) {
  Index number = 0;
  Measurement result;
  for (const double limit : {seconds / 5, seconds}) {
    result = {};
    const Stopwatch watch;
    // The ranks agree on when to stop, at the cost that a training step pays to agree.
    for (std::array expired{0.0}; expired[0] == 0; world.sum(expired)) {
      result.samples += step(number++);
      result.seconds = watch.seconds();
      expired[0] = ++result.steps >= 3 && result.seconds >= limit ? 1 : 0;
    }
  }
  return result;
}

void fill_with_noise(const BatchMemory& batch, int rows, int classes, Random random) {
  for (int row = 0; std::cmp_less(row, batch.labels.size()); ++row) {
    const auto label = static_cast<std::int32_t>(random.child("labels").bits(row) % classes);
    batch.labels[row] = row < rows ? label : batch.padding;
  }
  for (std::size_t i = 0; i < batch.pixels.size(); ++i) {
    batch.pixels[i] = static_cast<std::byte>(random.bits(i));
  }
}

Measurement time_steps(Config& config, const Device& device, double seconds, World& world) {
  config.data.default_normalization(DataType::uint8);
  const Graph& graph = config.model.graph;
  const Sampler sampler = training_sampler(config, nullptr, world);
  const Shard shard = sampler.shard(0);
  Replica replica(build_training(config, sampler.capacity(), DataType::uint8, device.reduces()),
                  *device.backend);
  replica.load(initial_weights(graph, config.random("weights")), Arena(graph.arena_size()));

  HostBatches batches(*device.backend, replica.network());
  Random random = config.random("noise").child(world.rank());
  for (const BatchMemory& batch : batches.slots()) {
    random = random.child(0);
    fill_with_noise(batch, shard.rows, graph.output().shape.channels, random);
  }
  Pipeline pipeline(*device.backend, replica.executor(), replica.network().input,
                    replica.network().scores);
  return measure(seconds, world, [&](Index step) {
    pipeline.submit(batches.seal({step, static_cast<float>(config.solver.lr),
                                  1.0F / static_cast<float>(shard.global_rows), shard.first_row}));
    if (pipeline.full()) pipeline.collect();
    return shard.global_rows;
  });
}

Measurement time_loader(Config& config, const Device& device, double seconds, Context context) {
  config.data.test.clear();
  const Datasets datasets = open_datasets(config, true, context.world, context.console);
  const Sampler sampler = training_sampler(config, datasets.train.get(), context.world);
  const HostBatches batches(
      *device.backend, build_network(config.model.graph, {sampler.capacity(), datasets.type()}));
  Loader loader(*datasets.train, label_limit(config.model.graph), sampler,
                {0, std::numeric_limits<Index>::max()}, batches.slots(),
                device.workers(config.data.workers));
  return measure(seconds, context.world, [&](Index step) {
    context.world.together([&] { loader.wait(step); });
    loader.release();
    return sampler.shard(step).global_rows;
  });
}

}  // namespace

void run_bench(const BenchArguments& arguments, Context context) {
  auto& [world, console] = context;
  Config config = arguments.config.load(world);
  const Device device = open_device(config.run.device, !arguments.loader, world, console);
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
