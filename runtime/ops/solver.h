#pragma once

#include "runtime/math/solver.h"
#include "runtime/ops/access.h"

// The ops between backward and the next step. `tensors` holds a TensorRule for each tensor of the
// arena that changes, and `pieces` holds Pieces of those tensors, in order. Their results depend on
// neither the thread count nor the instruction set, so replicas stay identical.
namespace lockstep {

/// Sums bf16, fp32 or fp64 values over the ranks, in place.
struct Allreduce {
  static constexpr std::string_view name = "allreduce";
  View values;

  Access access() const { return {{values}, {values}}; }
};

/// Adds a pass's gradients to those of the step's earlier passes.
struct Accumulate {
  static constexpr std::string_view name = "accumulate";
  View state, gradient, sum;

  Access access() const { return {{state, gradient, sum}, {sum}}; }
};

/// The Euclidean norm of each tensor of an arena.
struct TensorNorms {
  static constexpr std::string_view name = "tensor_norms";
  View tensors, pieces, arena, norms;

  Index piece_count() const { return static_cast<Index>(pieces.bytes / sizeof(Piece)); }
  Access access() const { return {{tensors, pieces, arena}, {norms}}; }
};

/// Advances the SolverState: counts the update, and given the gradients' norms, clips and decides
/// on the loss scale. All ranks decide alike, since they see the same sums.
struct BeginUpdate {
  static constexpr std::string_view name = "begin_update";
  SolverRule rule;
  View tensors, norms, solver;

  Access access() const { return {{tensors, norms, solver}, {solver}}; }
};

/// Updates the pieces, which lie in `floats` of the arenas. Moments that the rule does not need
/// are absent, as is `average` without one. LARS and LAMB need the norms of the weights, and of the
/// gradients or the directions.
struct Update {
  static constexpr std::string_view name = "update";
  SolverRule rule;
  Range floats;
  View state, solver, tensors, pieces;
  View gradient, first, second, weight, average;
  View weight_norms{}, step_norms{};
  View direction{};  ///< If present, the op only writes there which way it would move.
  View copy{};       ///< Gets the new weights in 16 bits.

  Index piece_count() const { return static_cast<Index>(pieces.bytes / sizeof(Piece)); }

  Access access() const {
    const std::vector changed{first.part(floats), second.part(floats), weight.part(floats),
                              average.part(floats), copy.part(floats)};
    Access all{changed, direction ? std::vector{direction.part(floats)} : changed};
    all.reads.insert(all.reads.end(), {state, solver, tensors, pieces, gradient.part(floats),
                                       weight_norms, step_norms});
    all.writes.push_back(solver);
    return all;
  }
};

}  // namespace lockstep
