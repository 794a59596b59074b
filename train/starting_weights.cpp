#include "train/starting_weights.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <ranges>
#include <set>

#include "train/checkpoint.h"

namespace lockstep {
namespace {

using Names = std::vector<std::string>;

std::string layer_of(const std::string& tensor) { return tensor.substr(0, tensor.rfind('.')); }

/// A layer's name stands for its tensors, unless `others` has some of them.
std::string listed(const Names& tensors, const Names& others = {}, std::size_t most = 10'000) {
  std::set<std::string> split_layers;
  for (const std::string& tensor : others) split_layers.insert(layer_of(tensor));
  Names names;
  for (const std::string& tensor : tensors) {
    const std::string name = split_layers.contains(layer_of(tensor)) ? tensor : layer_of(tensor);
    if (names.empty() || names.back() != name) names.push_back(name);
  }
  if (names.empty()) return "none";
  return fmt::format("{}{}", fmt::join(std::views::take(names, most), ", "),
                     names.size() > most ? ", ..." : "");
}

/// Whether the file's head was made for another number of classes, and differs in nothing else.
bool has_other_classes(const Node& head, const Tensors& tensors) {
  if (head.parameters.empty()) return false;
  const Parameter& weight = head.parameters.front();
  const auto found = tensors.find(weight.name);
  return found != tensors.end() && found->second.dims != weight.dims &&
         std::ranges::equal(std::views::drop(found->second.dims, 1),
                            std::views::drop(weight.dims, 1));
}

}  // namespace

Arena starting_weights(const Config& config, Console& console) {
  const Graph& graph = config.model.graph;
  if (config.model.weights.empty()) return initial_weights(graph, config.random("weights"));

  const Path path = find_model(config.model.weights);
  Safetensors file = read_verified(path);
  const Node* new_head = has_other_classes(graph.head(), file.tensors) ? &graph.head() : nullptr;
  Arena weights(graph.arena_size());
  Names loaded;
  Names fresh;
  for (const Node& node : graph.nodes()) {
    for (const Parameter& parameter : node.parameters) {
      const bool found = &node != new_head && file.tensors.contains(parameter.name);
      if (found) {
        store_tensor(parameter, file.tensors.extract(parameter.name).mapped(), path, weights);
      } else {
        initialize(parameter, config.random("weights"), weights);
      }
      (found ? loaded : fresh).push_back(parameter.name);
    }
  }
  Names skipped = file.unread;
  for (const auto& unused : file.tensors) skipped.push_back(unused.first);
  std::erase_if(skipped, [](const std::string& name) {
    return is_solver_tensor(name) || name.ends_with(".num_batches_tracked");
  });

  if (loaded.empty()) {
    throw InputError(
        "{}: none of its tensors ({}) is named and shaped like one of the model's ({})",
        path.string(), listed(skipped, {}, 8), listed(fresh, {}, 8));
  }
  console.note("Starting from {}\n  loaded: {}\n  skipped: {}\n  left fresh: {}", path.string(),
               listed(loaded, fresh), listed(skipped, loaded), listed(fresh, loaded));
  if (new_head != nullptr) {
    console.note("'{}' is a new head: the file's has {} outputs, and the model's {}",
                 new_head->name, file.tensors.at(new_head->parameters.front().name).dims[0],
                 new_head->shape.channels);
  }
  return weights;
}

}  // namespace lockstep
