#pragma once

#include <vector>

#include "layers/graph.h"

namespace lockstep {

/// What one node does once layers are fused.
struct Role {
  std::vector<int> inputs;  ///< Its own, and for a batch norm perhaps a residual to add.
  bool absorbs_relu = false;
  bool gates = false;     ///< It does that ReLU's backward too.
  bool absorbed = false;  ///< Its input is already its output.
  bool skipped = false;   ///< And its gradients go back as they are.
};

/// A ReLU moves into the layer before it, if nothing else reads that layer. A batch norm that
/// `can_gate`, by node, takes the ReLU both ways, and an add between the two.
std::vector<Role> fuse_layers(const Graph& graph, const std::vector<bool>& can_gate);
std::vector<Role> plain_roles(const Graph& graph);

}  // namespace lockstep
