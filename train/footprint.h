#pragma once

#include <cstddef>

#include "layers/network.h"
#include "runtime/executor.h"
#include "train/device.h"

namespace lockstep {

/// The memory that one rank's network takes on its device.
struct Footprint {
  std::size_t state = 0;        ///< Weights, gradients, the solver's arenas, and their copies.
  std::size_t activations = 0;  ///< Planned from their lifetimes, with the libraries' workspaces.

  std::size_t total() const { return state + activations; }
};

struct PlannedNetwork {
  Network network;
  Plan plan;
  Footprint footprint;
};

/// Throws, naming the largest layers, if the graph cannot fit however it is planned. It is quick
/// for a graph of any size.
void check_could_fit(const Graph& graph, int rows, Precision precision, const Device& device);

/// Plans a network, and sets its memory aside from the device's. Throws likewise if there is too
/// little. Nothing is allocated. A `lender`'s weights and activations' memory are already counted.
PlannedNetwork plan_to_fit(Network network, const Graph& graph, Device& device,
                           const Executor* lender = nullptr, Tuner* tuner = nullptr);

}  // namespace lockstep
