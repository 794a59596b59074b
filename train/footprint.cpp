#include "train/footprint.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <map>
#include <ranges>

#include "core/text.h"
#include "train/feed.h"

namespace lockstep {
namespace {

using BytesByLayer = std::map<std::string, double>;

std::string format_size(double bytes) {
  return format_bytes(static_cast<std::size_t>(std::min(bytes, 1e19)));
}

[[noreturn]] void refuse(double needed, Index rows, const BytesByLayer& layers,
                         const Device& device) {
  std::vector<std::pair<std::string, double>> largest(layers.begin(), layers.end());
  std::ranges::stable_sort(largest, std::greater(), [](const auto& layer) { return layer.second; });
  std::vector<std::string> names;
  for (const auto& [name, bytes] : std::views::take(largest, 3)) {
    names.push_back(fmt::format("'{}' ({})", name, format_size(bytes)));
  }
  throw InputError(
      "the model does not fit in memory: with {} at a time, a rank needs at least {}, but has {} "
      "on {}; the largest layers are {}; lower solver.micro_batch_size (or --batch-size), or use "
      "more ranks or bf16",
      counted(rows, "sample"), format_size(needed), format_bytes(device.free_bytes),
      device.backend->description(), fmt::join(names, ", "));
}

double parameter_bytes(const Node& node) {
  return static_cast<double>(node.learned_count()) * sizeof(float);
}

}  // namespace

void check_could_fit(const Graph& graph, int rows, Precision precision, const Device& device) {
  BytesByLayer layers;
  double weights = 0;
  double largest_output = 0;
  for (const Node& node : graph.nodes()) {
    const double output =
        static_cast<double>(node.shape.size() * size_of(activation_type(precision))) * rows;
    layers[node.name] = output + parameter_bytes(node);
    weights += parameter_bytes(node);
    largest_output = std::max(largest_output, output);
  }
  if (weights + largest_output > static_cast<double>(device.free_bytes)) {
    refuse(weights + largest_output, rows, layers, device);
  }
}

PlannedNetwork plan_to_fit(Network network, const Graph& graph, Device& device,
                           const Executor* lender, Tuner* tuner) {
  Plan plan = make_plan(network.program, *device.backend, tuner);
  Footprint footprint{plan.memory.persistent_bytes +
                          network.input.bytes * Pipeline::depth * network.steps_per_launch,
                      plan.memory.arena_bytes};
  if (!device.backend->free_bytes()) {
    footprint.state += plan.scratch_bytes * device.backend->threads();
    // The device is the host, which also holds batches being read and a checkpoint being written.
    footprint.state += HostBatches::count(network) * network.input.bytes +
                       (network.gradients ? plan.memory.persistent_bytes : 0);
  }
  if (lender != nullptr) {
    footprint.state -= network.weights.bytes;
    if (lender->arena().size() >= footprint.activations) footprint.activations = 0;
  }
  if (footprint.total() > device.free_bytes) {
    BytesByLayer layers;
    for (const Node& node : graph.nodes()) layers[node.name] = parameter_bytes(node);
    for (const Instruction& instruction : plan.program.instructions) {
      for (const View& view : instruction.access().writes) {
        if (!instruction.owner.empty())
          layers[instruction.owner] += static_cast<double>(view.bytes);
      }
    }
    refuse(static_cast<double>(footprint.total()),
           static_cast<Index>(network.rows.bytes / sizeof(RowInfo)), layers, device);
  }
  device.free_bytes -= footprint.total();
  return {std::move(network), std::move(plan), footprint};
}

}  // namespace lockstep
