#include "layers/fusion.h"

#include <algorithm>

namespace lockstep {

std::vector<Role> plain_roles(const Graph& graph) {
  std::vector<Role> roles;
  for (const Node& node : graph.nodes()) roles.push_back({node.inputs});
  return roles;
}

std::vector<Role> fuse_layers(const Graph& graph, const std::vector<bool>& can_gate) {
  const std::vector<Node>& nodes = graph.nodes();
  std::vector<Role> roles = plain_roles(graph);
  const auto private_to_reader = [&](int node) { return node > 0 && nodes[node].readers == 1; };
  for (std::size_t relu = 1; relu < nodes.size(); ++relu) {
    int source = nodes[relu].inputs[0];
    if (!nodes[relu].layer->is_relu() || !private_to_reader(source) ||
        !nodes[source].layer->can_absorb_relu()) {
      continue;
    }
    if (const std::vector<int>& terms = nodes[source].inputs;
        nodes[source].layer->is_sum() && terms.size() == 2) {
      // Only the later term finds the other one ready.
      const auto [residual, norm] = std::minmax(terms[0], terms[1]);
      if (residual != norm && can_gate[norm] && private_to_reader(norm)) {
        roles[source] = {.inputs = {norm}, .absorbed = true, .skipped = true};
        roles[norm].inputs.push_back(residual);
        source = norm;
      }
    }
    roles[source].absorbs_relu = roles[relu].absorbed = true;
    roles[source].gates = roles[relu].skipped = can_gate[source];
  }
  return roles;
}

}  // namespace lockstep
