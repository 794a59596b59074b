#include <array>
#include <cmath>
#include <functional>
#include <limits>
#include <map>
#include <nlohmann/json.hpp>

#include "core/stopwatch.h"
#include "core/text.h"
#include "launch/commands.h"
#include "train/datasets.h"
#include "train/feed.h"
#include "train/profile.h"
#include "train/replica.h"

namespace lockstep {
namespace {

struct Measurement {
  Index steps = 0;
  double samples = 0;
  double seconds = 0;
  std::size_t device_bytes = 0;
  std::vector<OpProfile> ops{};
};

/// Warms up for a fifth of the time, then measures.
Measurement measure(
    double seconds, const Sampler& sampler, World& world,
    const std::function<void(Index)>& run_pass, const Launch& drain = [] {}) {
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
    drain();
    result.seconds = watch.seconds();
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

Measurement time_steps(Config& config, Device& device, const BenchArguments& arguments,
                       World& world) {
  const Graph& graph = config.model.graph;
  world.together([&] { config.data.preprocessing.settle(graph.input(), nullptr); });
  const Sampler sampler = training_sampler(config, nullptr, world);
  const std::size_t free_bytes = device.free_bytes;
  Replica replica(plan_training(config, sampler, {}, device.reduces(), device, world),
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
                    replica.network().output, replica.network().steps_per_launch);
  const auto run_pass = [&](Index pass) {
    // A small rate, so that no recipe diverges on noise.
    batches.submit(pass, sampler, std::min(config.solver.lr, 1e-3), pipeline);
    if (pipeline.full()) pipeline.collect();
  };
  Measurement result = measure(arguments.seconds, sampler, world, run_pass, [&] {
    while (pipeline.in_flight() > 0) pipeline.collect();
  });
  // A GPU says what is really taken, with the libraries' own memory; a CPU has only the plan.
  result.device_bytes = free_bytes - device.backend->free_bytes().value_or(device.free_bytes);
  if (arguments.profile) {
    const auto rounds = static_cast<int>(std::clamp<Index>(result.steps, 3, 101));
    result.ops = profile_ops(replica.network().program, replica.executor(), rounds);
  }
  return result;
}

Measurement time_loader(Config& config, const Device& device, double seconds, Context context) {
  config.data.test.clear();
  const Datasets datasets = open_datasets(config, true, context.world, context.console);
  const Loader::Job job{*datasets.train, datasets.training,
                        training_sampler(config, datasets.train.get(), context.world),
                        device.workers(config.data.workers)};
  const HostBatches batches(
      *device.backend,
      build_network(config.model.graph, {.batch = job.sampler.capacity(),
                                         .source = datasets.type(),
                                         .targets = datasets.training.by_targets()}));
  Loader loader(job, {0, std::numeric_limits<Index>::max()}, batches.slots());
  return measure(seconds, job.sampler, context.world, [&](Index pass) {
    context.world.together([&] { loader.wait(pass); });
    loader.release();
  });
}

void print_profile(const std::vector<OpProfile>& ops, const Peaks& peaks, Console& console) {
  struct Total {
    double flops = 0, bytes = 0, seconds = 0, floor = 0;
  };
  std::size_t width = 0;
  for (const OpProfile& op : ops) width = std::max(width, op.label.size());
  const auto row = [&](const std::string& label, const Total& any) {
    console.result("{:<{}} {:>10.3f} {:>10.3f} {:>7.0f}% {:>10.3f} {:>9.2f}", label, width,
                   1e3 * any.seconds, 1e3 * any.floor, 100 * any.floor / any.seconds,
                   any.flops / 1e9, any.bytes / 1e6);
  };
  console.result("{:<{}}         ms   floor ms  of floor     GFLOP        MB", "Op", width);
  std::map<std::string, Total> totals;
  for (const OpProfile& op : ops) {
    row(op.label, {op.flops, op.bytes, op.seconds, op.floor(peaks)});
    for (Total* total : {&totals[op.kind], &totals["~"]}) {
      *total = {total->flops + op.flops, total->bytes + op.bytes, total->seconds + op.seconds,
                total->floor + op.floor(peaks)};
    }
  }
  console.result("\nBy kind:");
  for (const auto& [kind, total] : totals) row(kind == "~" ? "all" : kind, total);
  console.result("The floors are for {:.0f} GFLOP/s and {:.0f} GB/s, as measured here.",
                 peaks.flops_per_second / 1e9, peaks.bytes_per_second / 1e9);
}

}  // namespace

void run_bench(const BenchArguments& arguments, Context context) {
  auto& [world, console] = context;
  Config config = arguments.config.load(world);
  Device device = open_device(config.run.device, !arguments.loader, world, console);
  const Measurement result = arguments.loader
                                 ? time_loader(config, device, arguments.seconds, context)
                                 : time_steps(config, device, arguments, world);
  const Peaks peaks =
      arguments.profile ? measure_peaks(*device.backend, config.run.device.precision) : Peaks{};

  const double rate = result.samples / result.seconds;
  const double step_ms = 1e3 * result.seconds / static_cast<double>(result.steps);
  if (arguments.json) {
    nlohmann::ordered_json report{{"samples_per_second", rate},
                                  {"step_ms", step_ms},
                                  {"steps", result.steps},
                                  {"batch_size", config.solver.batch_size},
                                  {"ranks", world.size()},
                                  {"device", device.backend->description()},
                                  {"device_bytes", result.device_bytes}};
    for (const OpProfile& op : result.ops) {
      report["ops"].push_back({{"op", op.label},
                               {"ms", 1e3 * op.seconds},
                               {"floor_ms", 1e3 * op.floor(peaks)},
                               {"flops", op.flops},
                               {"bytes", op.bytes}});
    }
    console.result("{}", report.dump());
  } else {
    if (arguments.profile) print_profile(result.ops, peaks, console);
    console.result("{} samples/s: {:.3f} ms per batch of {}, over {}",
                   with_commas(std::llround(rate)), step_ms, config.solver.batch_size,
                   counted(result.steps, "step"));
  }
}

}  // namespace lockstep
