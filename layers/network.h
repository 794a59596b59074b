#pragma once

#include <cstdint>
#include <vector>

#include "core/tensor.h"
#include "layers/graph.h"
#include "runtime/precision.h"

namespace lockstep {

/// (pixel - mean) / deviation. Each list has one entry, or one per channel.
struct Normalization {
  std::vector<double> mean{0};
  std::vector<double> deviation{1};
  Tensor mean_picture{};  ///< [C, H, W]. If it has values, it stands in for `mean`.
};

/// What a network works out.
enum class Goal : std::uint8_t { logits, scores, gradients };

struct BuildOptions {
  int batch = 1;  ///< This rank's rows.
  DataType source = DataType::uint8;
  Normalization normalization{};
  Goal goal = Goal::scores;
  Precision precision = Precision::fp32;
  bool reduce = false;      ///< Sum the gradients over the ranks...
  bool accumulate = false;  ///< ...and over the passes of a step.
  bool fuse = true;         ///< Off gives the reference that fusion is tested against.
  float label_smoothing = 0;
  Random random = Random();
};

/// A graph as a program, with the views that its user needs.
struct Network {
  Program program;
  View input;  ///< Everything that a pass takes from the host: the three slices below.
  View state, rows, pixels;
  View output;   ///< Everything that it gives back: the two slices below.
  View solver;   ///< The SolverState.
  View results;  ///< A Score per row, or for that goal the logits in fp32.
  View weights;
  View gradients;  ///< Training only, like the buckets.
  std::vector<Range> buckets;
  bool accumulates = false;
};

/// Emits forward and the loss; for gradients, also backward and the reductions. The solver's update
/// is for the caller to append.
Network build_network(const Graph& graph, const BuildOptions& options);

/// The state in which a solver starts.
SolverState first_solver_state(Precision precision);

}  // namespace lockstep
