#pragma once

#include <algorithm>
#include <string>
#include <vector>

#include "layers/arena.h"
#include "layers/network.h"
#include "runtime/executor.h"

namespace lockstep::test {

/// The layers of a DAG that has branches, fusable and unfusable ReLUs and several buckets.
extern const char* const branching_layers;
/// Those of a residual network with synchronized batch norm.
extern const char* const normalized_layers;

/// Those of one with an identity and a projected shortcut, all of whose ReLUs fuse.
extern const char* const residual_layers;

/// A network with random weights and inputs. The last row of each batch is padding.
struct SampleNetwork {
  /// With `updates`, the program ends with the solver's.
  SampleNetwork(const Shape& input, const std::string& layers, const BuildOptions& options,
                bool updates = false);

  /// The contents of `network.input`.
  std::vector<std::byte> input(Index step) const;
  /// A network that accumulates takes two inputs to each update.
  bool last_pass(Index step) const { return !network.accumulates || step % 2 == 1; }

  Graph graph;
  Network network;
  Arena weights;
};

template <class Kind>
Index count_ops(const Network& network) {
  return std::ranges::count_if(network.program.instructions, [](const Instruction& instruction) {
    return std::holds_alternative<Kind>(instruction.op);
  });
}

std::vector<float> read_floats(Executor& executor, const View& view);

}  // namespace lockstep::test
