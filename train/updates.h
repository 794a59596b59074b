#pragma once

#include <map>
#include <string>

#include "layers/network.h"
#include "train/solver.h"

namespace lockstep {

/// With an average, the name among the solver's arenas of the weights that it trains.
inline constexpr const char* trained_weights = "weight";

/// The memory that a solver keeps, all laid out like the weights.
struct SolverViews {
  View model;  ///< What is evaluated and saved: the weights, or their average.
  std::map<std::string, View> arenas;  ///< The rest, by their names in a checkpoint.
};

/// Appends the solver's update to a training network.
SolverViews add_updates(Network& network, const Graph& graph, const SolverConfig& solver,
                        Precision precision);

}  // namespace lockstep
