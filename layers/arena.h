#pragma once

#include <string>
#include <vector>

#include "core/random.h"
#include "core/tensor.h"
#include "layers/graph.h"

namespace lockstep {

/// A host copy of the weights, or of anything laid out like them. The gaps hold zeros.
using Arena = std::vector<float>;

/// Zeros, on huge pages: a checkpoint would otherwise spend most of its time on page faults.
std::vector<float> fresh_floats(std::size_t count);

/// A tensor's draws depend only on the seed and its name.
void initialize(const Parameter& parameter, Random random, Arena& arena);
Arena initial_weights(const Graph& graph, Random random);

/// Gives each parameter under `prefix` and its name, in PyTorch's layout.
Tensors to_tensors(const Graph& graph, const Arena& arena, const std::string& prefix = "");

/// Copies one tensor into its place. A wrong shape is an InputError that starts with `source`.
void store_tensor(const Parameter& parameter, const Tensor& tensor, const std::string& source,
                  Arena& arena);

/// The reverse of to_tensors. Every parameter must be there.
Arena from_tensors(const Graph& graph, const Tensors& tensors, const std::string& source,
                   const std::string& prefix = "");

}  // namespace lockstep
