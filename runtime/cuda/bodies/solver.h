#pragma once

#include "runtime/math/scalar.h"

// The bodies that turn gradients into new weights.
namespace lockstep::cuda {

struct AccumulateBody {
  const StepState* state;
  const float* gradient;
  float* sum;

  LOCKSTEP_PORTABLE void operator()(Index i) const {
    sum[i] = state->pass > 0 ? sum[i] + gradient[i] : gradient[i];
  }
};

/// A warp shares each piece, and leaves a sum per thread.
struct LaneSquaresBody {
  static constexpr int lanes = 32;

  Index piece_count;
  const Piece* pieces;
  const float* arena;
  float* squares;  ///< A row per lane and a column per piece, for a fold.

  LOCKSTEP_PORTABLE void operator()(Index i) const {
    const Piece piece = pieces[i / lanes];
    float sum = 0;
    for (Index j = i % lanes; j < piece.size; j += lanes) {
      sum += arena[piece.begin + j] * arena[piece.begin + j];
    }
    squares[i % lanes * piece_count + i / lanes] = sum;
  }
};

/// Each piece gets Piece::most items.
struct UpdateBody : UpdateArrays {
  LOCKSTEP_PORTABLE void operator()(Index item) const {
    const Piece piece = pieces[item / Piece::most];
    if (item % Piece::most >= piece.size || (solver->skipped && direction == nullptr)) return;
    const Index i = piece.begin + item % Piece::most;
    const StepFactors own = factors(piece.tensor);
    float new_first = first != nullptr ? first[i] : 0;
    float new_second = second != nullptr ? second[i] : 0;
    const float way =
        scalar::step_direction(rule, own, gradient[i], weight[i], new_first, new_second);
    if (direction != nullptr) {
      direction[i] = way;
      return;
    }
    const float new_weight = weight[i] - own.rate * way;
    weight[i] = new_weight;
    if (!std::isfinite(new_weight)) solver->diverged = true;
    if (first != nullptr) first[i] = new_first;
    if (second != nullptr) second[i] = new_second;
    if (average != nullptr) average[i] = scalar::towards(average[i], new_weight, own.average_gain);
  }
};

}  // namespace lockstep::cuda
