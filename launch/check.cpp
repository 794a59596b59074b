#include <algorithm>

#include "core/text.h"
#include "launch/commands.h"
#include "train/datasets.h"
#include "train/replica.h"
#include "train/starting_weights.h"

namespace lockstep {
namespace {

std::string format_flops(double flops) {
  if (flops >= 1e9) return fmt::format("{:.2f} G", flops / 1e9);
  return flops >= 1e6 ? fmt::format("{:.2f} M", flops / 1e6) : fmt::format("{:.2f} k", flops / 1e3);
}

/// `batch_value_bytes` is what one value of a layer takes over a whole batch.
void print_layers(const Graph& graph, std::size_t batch_value_bytes, Console& console) {
  std::size_t width = 0;
  for (const Node& node : graph.nodes()) width = std::max(width, node.name.size());
  const auto row = [&](const auto& name, const auto& type, const auto& shape,
                       const auto& parameters, const auto& flops, const std::string& more) {
    console.result("{:<{}}  {:<15} {:<14} {:>12} {:>10}{}", name, width, type, shape, parameters,
                   flops, more);
  };
  row("Layer", "Type", "Output", "Parameters", "FLOPs", "  Activations");
  double total_flops = 0;
  for (const Node& node : graph.nodes()) {
    const Index parameters = node.learned_count();
    const double flops = node.layer ? 2 * node.layer->multiply_adds() : 0;
    total_flops += flops;
    row(node.name, node.type, to_string(node.shape), parameters > 0 ? with_commas(parameters) : "-",
        flops > 0 ? format_flops(flops) : "-",
        fmt::format(" {:>12}{}", format_bytes(node.shape.size() * batch_value_bytes),
                    node.frozen ? "  frozen" : ""));
  }
  row("Total", "", "", with_commas(graph.parameter_count()), format_flops(total_flops), "");
  console.result(
      "FLOPs are per sample, in forward; a training step takes about three times as many.");
}

}  // namespace

void run_check(const ConfigArguments& arguments, Context context) {
  auto& [world, console] = context;
  Config config = arguments.load(world);
  const Datasets datasets = open_datasets(config, false, world, console);
  if (config.data.train.empty()) console.warn("data.train is not set, and training needs it");
  Device device = open_device(config.run.device, false, world, console);
  const Sampler sampler = training_sampler(config, datasets.train.get(), world);
  print_layers(config.model.graph,
               sampler.capacity() * size_of(activation_type(config.run.device.precision)), console);
  // A check is to be quick.
  device.optimize.time_nothing();
  const Footprint memory = plan_training(config, sampler, choose_supply(datasets, device, world),
                                         world.size() > 1, device, world)
                               .planned.footprint;
  if (!config.model.weights.empty())
    world.on_first_rank([&] { starting_weights(config, console); });
  console.result(
      "Memory per rank, at {}: {} ({} for weights, gradients, solver state, input and their "
      "copies; {} for activations and workspace)",
      counted(sampler.capacity(), "sample"), format_bytes(memory.total()),
      format_bytes(memory.state), format_bytes(memory.activations));
  for (const Dataset* dataset : {datasets.train.get(), datasets.test.get()}) {
    if (dataset != nullptr)
      console.result("{}: {}", dataset->name(), counted(dataset->size(), "sample"));
  }
}

}  // namespace lockstep
