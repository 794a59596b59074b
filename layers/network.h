#pragma once

#include <vector>

#include "layers/graph.h"

namespace lockstep {

/// (pixel - mean) / deviation. Each list has one entry, or one per channel.
struct Normalization {
  std::vector<double> mean{0};
  std::vector<double> deviation{1};
};

struct BuildOptions {
  int batch = 1;  ///< This rank's rows.
  DataType source = DataType::uint8;
  Normalization normalization{};
  bool training = false;
  bool reduce = false;  ///< Sum the gradients over the ranks.
  bool fuse = true;     ///< Off gives the reference that fusion is tested against.
  Random random = Random();
};

/// A graph as a program, with the views that its user needs.
struct Network {
  Program program;
  View input;  ///< Everything that a step takes from the host: the three slices below.
  View state, labels, pixels;
  View scores;
  View weights;
  View gradients;  ///< Training only, like the buckets.
  std::vector<Range> buckets;
};

/// Emits forward and the loss; for training, also backward and the reductions. The solver's update
/// is for the caller to append.
Network build_network(const Graph& graph, const BuildOptions& options);

/// The slice of an arena that holds a range of floats.
inline View slice_of(const View& arena, Range floats) {
  return arena.slice(floats.begin * sizeof(float), floats.size() * sizeof(float));
}

}  // namespace lockstep
