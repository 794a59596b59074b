// The ops that turn gradients into new weights.
#include <array>
#include <atomic>
#include <numeric>

#include "runtime/bindings.h"
#include "runtime/conversions.h"
#include "runtime/cpu/kernels.h"
#include "runtime/cpu/threads.h"

// clang-format off
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "runtime/cpu/solver_loops.cpp"
#include <hwy/foreach_target.h>
#include "runtime/cpu/vectors-inl.h"
// clang-format on

HWY_BEFORE_NAMESPACE();
namespace lockstep::cpu::HWY_NAMESPACE {
namespace {

void accumulate_loop(const Accumulate& op, const Addresses& at, Range range) {
  const float* gradient = at.of(op.gradient);
  float* sum = at.of(op.sum);
  const float* earlier = at.of<StepState>(op.state)->pass > 0 ? sum : nullptr;
  for_each_chunk(range, [=](auto chunk) HWY_ATTR {
    chunk.store(chunk.load_or_zero(earlier) + chunk.load(gradient), sum);
  });
}

/// The number of running sums is fixed, so the vectors' width does not change the bits.
void squares_loop(const TensorNorms& op, const Addresses& at, Range pieces) {
  constexpr int width = 64;
  for (Index i = pieces.begin; i < pieces.end; ++i) {
    const Piece piece = at.of<Piece>(op.pieces)[i];
    const float* values = at.of(op.arena) + piece.begin;
    std::array<float, width> sums{};
    for (int first = 0; first < piece.size; first += width) {
      for_each_chunk({0, std::min(width, piece.size - first)}, [&](auto chunk) HWY_ATTR {
        const Vector value = chunk.load(values + first);
        chunk.store(chunk.load(sums.data()) + value * value, sums.data());
      });
    }
    reinterpret_cast<double*>(at.workspace)[i] = std::accumulate(sums.begin(), sums.end(), 0.0);
  }
}

void update_loop(const Update& op, const Addresses& at, Range pieces) {
  const UpdateArrays all = update_arrays(op, at);
  if (all.solver->skipped && all.direction == nullptr) return;
  Vector flaws = hn::Zero(floats);  // x - x is 0 for any finite x.
  for (Index i = pieces.begin; i < pieces.end; ++i) {
    const Piece piece = all.pieces[i];
    const StepFactors factors = all.factors(piece.tensor);
    for_each_chunk({piece.begin, piece.begin + piece.size}, [=, &flaws](auto chunk) HWY_ATTR {
      Vector first = chunk.load_or_zero(all.first);
      Vector second = chunk.load_or_zero(all.second);
      Vector weight = chunk.load(all.weight);
      const Vector direction =
          step_direction(all.rule, factors, chunk.load(all.gradient), weight, first, second);
      if (all.direction != nullptr) return chunk.store(direction, all.direction);
      weight = weight - splat(weight, factors.rate) * direction;
      flaws = flaws + hn::IfThenElseZero(chunk.used(), weight - weight);
      chunk.store(weight, all.weight);
      if (all.first != nullptr) chunk.store(first, all.first);
      if (all.second != nullptr) chunk.store(second, all.second);
      if (all.average != nullptr) {
        chunk.store(towards(chunk.load(all.average), weight, factors.average_gain), all.average);
      }
    });
    if (!all.copy || all.direction != nullptr) continue;
    with_type(all.copy.type, [&]<class T>(T /*type*/) HWY_ATTR {
      convert(all.weight, {piece.begin, piece.begin + piece.size}, static_cast<T*>(all.copy.data));
    });
  }
  if (hn::ReduceSum(floats, flaws) != 0) std::atomic_ref(all.solver->diverged) = true;
}

}  // namespace
}  // namespace lockstep::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace lockstep::cpu {

HWY_EXPORT(accumulate_loop);
HWY_EXPORT(squares_loop);
HWY_EXPORT(update_loop);

Kernel prepare(const Accumulate& op) {
  return threaded(op, op.sum.count(), 1, HWY_DYNAMIC_POINTER(accumulate_loop));
}

Kernel prepare(const TensorNorms& op) {
  return in_sequence(
      {threaded(op, op.piece_count(), Piece::most, HWY_DYNAMIC_POINTER(squares_loop)),
       serial(op, op.norms.count(), norm_of_pieces)},
      op.piece_count() * sizeof(double));
}

Kernel prepare(const BeginUpdate& op) { return serial(op, 1, update_start); }

Kernel prepare(const Update& op) {
  return threaded(op, op.piece_count(), Piece::most, HWY_DYNAMIC_POINTER(update_loop));
}

}  // namespace lockstep::cpu
#endif
