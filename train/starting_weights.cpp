#include "train/starting_weights.h"

#include <fmt/ranges.h>

#include "train/checkpoint.h"

namespace lockstep {
namespace {

std::string listed(const std::vector<std::string>& names) {
  return names.empty() ? "none" : fmt::format("{}", fmt::join(names, ", "));
}

}  // namespace

Arena starting_weights(const Config& config, Console& console) {
  const Graph& graph = config.model.graph;
  Arena weights = initial_weights(graph, config.random("weights"));
  if (config.model.weights.empty()) return weights;

  const Path path = find_model(config.model.weights);
  Safetensors file = read_verified(path);
  std::vector<std::string> loaded;
  std::vector<std::string> fresh;
  for (const Parameter& parameter : graph.parameters()) {
    const auto tensor = file.tensors.extract(parameter.name);
    if (tensor) store_tensor(parameter, tensor.mapped(), path, weights);
    (tensor ? loaded : fresh).push_back(parameter.name);
  }
  std::vector<std::string> skipped = file.unread;
  for (const auto& unused : file.tensors) {
    if (!is_solver_tensor(unused.first)) skipped.push_back(unused.first);
  }

  if (loaded.empty()) {
    throw InputError("{}: none of its tensors ({}) is named like one of the model's ({})",
                     path.string(), listed(skipped), listed(fresh));
  }
  console.note("Starting from {}\n  loaded: {}\n  skipped: {}\n  left fresh: {}", path.string(),
               listed(loaded), listed(skipped), listed(fresh));
  return weights;
}

}  // namespace lockstep
