#pragma once

#include <cstdint>
#include <vector>

#include "core/tensor.h"
#include "layers/graph.h"
#include "runtime/executor.h"

namespace lockstep {

/// (pixel - mean) / deviation. Each list has one entry, or one per channel.
struct Normalization {
  std::vector<double> mean{0};
  std::vector<double> deviation{1};
  Tensor mean_picture{};  ///< [C, H, W]. If it has values, it stands in for `mean`.
};

/// What a network works out.
enum class Goal : std::uint8_t { logits, scores, gradients };

/// Has the device make the pixels from pictures, by a PictureCut for each row.
struct Cutting {
  Interpolation interpolation = Interpolation::bilinear;
  bool reflects = false;
  std::size_t shelf_bytes = 0;  ///< If not 0, the pictures stay on the device...
  std::size_t row_bytes = 0;    ///< ...and otherwise each row brings one of at most this size.
};

struct BuildOptions {
  int batch = 1;  ///< This rank's rows.
  DataType source = DataType::uint8;
  Normalization normalization{};
  Goal goal = Goal::scores;
  Precision precision = Precision::fp32;
  bool reduce = false;      ///< Sum the gradients over the ranks...
  bool accumulate = false;  ///< ...and over the passes of a step.
  Optimizations optimize{};
  float label_smoothing = 0;
  Random random = Random();
  std::optional<Cutting> cutting{};
  bool targets = false;  ///< The rows come with targets, which the loss takes in place of labels.
  int views =
      1;  ///< The input has the batch so many times over, and the probabilities are averaged.
};

/// A graph as a program, with the views that its user needs.
struct Network {
  Program program;
  View input;  ///< Everything that a pass takes from the host: the slices below.
  View state, rows, cuts, pixels, targets;
  View shelf;
  View output;   ///< Everything that it gives back: the two slices below.
  View solver;   ///< The SolverState.
  View results;  ///< A Score per row, or for that goal the logits in fp32.
  View weights;
  View weight_copy;  ///< In 16 bits. Whoever writes the weights must write it too.
  View gradients;    ///< Training only, like the buckets.
  std::vector<Range> buckets;
  bool updates_early = false;  ///< Each bucket as soon as backward is done with it.
  bool accumulates = false;
  int steps_per_launch = 1;
  int views = 1;
};

/// Emits forward and the loss; for gradients, also backward and the reductions. The solver's update
/// is for the caller to append.
Network build_network(const Graph& graph, const BuildOptions& options);

/// Gives the device new weights.
void write_weights(const Network& network, const std::vector<float>& weights, Executor& executor);

/// The state in which a solver starts.
SolverState first_solver_state(Precision precision);

}  // namespace lockstep
