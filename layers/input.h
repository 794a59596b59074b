#pragma once

#include "layers/network.h"

// How a batch from the host becomes the input of the first layer.
namespace lockstep {

/// Gives the network the one buffer that a batch is copied to, and the views of its parts.
void lay_out_input(const Graph& graph, const BuildOptions& options, Network& network);

/// Emits the ops that cut and normalise it. `pass` is that of the graph's input, and gets the
/// result.
void emit_input(const BuildOptions& options, Network& network, Pass& pass);

}  // namespace lockstep
