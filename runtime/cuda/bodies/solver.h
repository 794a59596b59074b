#pragma once

#include "runtime/cuda/bodies/access.h"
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

/// `A` is Wide, in the type of the weights' copy. Each piece gets as many items as the largest.
template <class A>
struct UpdateBody : UpdateArrays {
  static constexpr int items = Piece::most / A::width;

  LOCKSTEP_PORTABLE void operator()(Index item) const {
    const Piece piece = pieces[item / items];
    const Index start = item % items * A::width;
    if (start >= piece.size || (solver->skipped && direction == nullptr)) return;
    const StepFactors own = factors(piece.tensor);
    if (start + A::width <= piece.size) {
      update<A>(own, piece.begin + start);
    } else {
      for (Index i = start; i < piece.size; ++i) update<Narrow>(own, piece.begin + i);
    }
  }

  template <class B>
  LOCKSTEP_PORTABLE void update(const StepFactors& own, Index at) const {
    auto firsts = read_or_zeros<B>(first, at);
    auto seconds = read_or_zeros<B>(second, at);
    auto averages = read_or_zeros<B>(average, at);
    auto weights = B::read(weight, at);
    auto ways = B::read(gradient, at);
    bool finite = true;
    LOCKSTEP_UNROLL
    for (int i = 0; i < B::width; ++i) {
      ways[i] = scalar::step_direction(rule, own, ways[i], weights[i], firsts[i], seconds[i]);
      weights[i] -= own.rate * ways[i];
      averages[i] = scalar::towards(averages[i], weights[i], own.average_gain);
      finite = finite && std::isfinite(weights[i]);
    }
    if (direction != nullptr) {
      B::write(direction, at, ways);
      return;
    }
    if (!finite) solver->diverged = true;
    B::write(weight, at, weights);
    if (copy) B::store(copy, at, weights);
    if (first != nullptr) B::write(first, at, firsts);
    if (second != nullptr) B::write(second, at, seconds);
    if (average != nullptr) B::write(average, at, averages);
  }
};

}  // namespace lockstep::cuda
