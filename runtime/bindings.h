#pragma once

#include "runtime/math/rows.h"
#include "runtime/ops.h"

// The parts of ops that are too small to vectorise, bound to their memory. Both backends run them.
namespace lockstep {

inline PictureCutter picture_cutter(const CutPictures& op, const Addresses& at) {
  return {op.shape,
          op.interpolation,
          op.reflects,
          at.of<PictureCut>(op.cuts),
          at.of<std::uint8_t>(op.pictures),
          at.of<std::uint8_t>(op.pixels)};
}

/// Pad, for one value of y.
struct PaddedCopy {
  Index from_width, to_width;
  Array x, y;

  LOCKSTEP_PORTABLE float value(Index row, Index column) const {
    return column < from_width ? x[row * from_width + column] : 0;
  }
  LOCKSTEP_PORTABLE void operator()(Index i) const { y.set(i, value(i / to_width, i % to_width)); }
};

inline PaddedCopy padded_copy(const Pad& op, const Addresses& at) {
  return {op.x.count() / op.rows, op.y.count() / op.rows, at.array(op.x), at.array(op.y)};
}

inline FoldedFilter folded_filter(const FoldNorm& op, const Addresses& at) {
  return {op.weight.count() / op.scale.count(),
          at.of(op.weight),
          at.of(op.bias),
          at.of(op.center),
          at.of(op.scale),
          at.of(op.shift),
          at.of(op.folded_weight),
          at.of(op.folded_bias)};
}

inline AffineGradients affine_gradients(const ChannelSums& op, const Addresses& at) {
  return {op.layout.channels, at.of<double>(op.sums), at.of(op.gain), at.of(op.dweight),
          at.of(op.dbias)};
}

inline ChannelFactors channel_factors(const NormFactors& op, const Addresses& at) {
  return {op.layout,
          op.epsilon,
          at.of<StepState>(op.state),
          at.of<double>(op.sums),
          at.of(op.weight),
          at.of(op.running_mean),
          at.of(op.running_variance),
          at.of(op.center),
          at.of(op.gain),
          at.of(op.scale),
          at.of(op.mean_share),
          at.of(op.variance_share)};
}

/// It takes two floats per channel from the workspace.
inline NormSlopes norm_slopes(const NormBackward& op, const Addresses& at) {
  auto* offset = reinterpret_cast<float*>(at.workspace);
  return {op.layout, at.of<StepState>(op.state), at.of<double>(op.sums), at.of(op.gain),
          offset,    offset + op.layout.channels};
}

/// It finds a double per piece in the workspace.
inline NormOfPieces norm_of_pieces(const TensorNorms& op, const Addresses& at) {
  return {at.of<TensorRule>(op.tensors), reinterpret_cast<double*>(at.workspace), at.of(op.norms)};
}

inline UpdateStart update_start(const BeginUpdate& op, const Addresses& at) {
  return {op.rule, op.norms.count(), at.of<TensorRule>(op.tensors), at.of(op.norms),
          at.of<SolverState>(op.solver)};
}

inline UpdateArrays update_arrays(const Update& op, const Addresses& at) {
  return {op.rule,
          at.of<StepState>(op.state),
          at.of<SolverState>(op.solver),
          at.of<TensorRule>(op.tensors),
          at.of<Piece>(op.pieces),
          at.of(op.gradient),
          at.of(op.first),
          at.of(op.second),
          at.of(op.weight),
          at.of(op.average),
          at.of(op.weight_norms),
          at.of(op.step_norms),
          at.of(op.direction),
          at.array(op.copy)};
}

template <class AnyLoss>
LossWeight loss_weight(const AnyLoss& op, const Addresses& at) {
  return {at.of<StepState>(op.state), at.of<SolverState>(op.solver), op.weight};
}

inline RowLoss row_loss(const OutputLoss& op, const Addresses& at) {
  return {op.loss,
          op.classes,
          op.smoothing,
          op.auxiliary,
          loss_weight(op, at),
          at.of(op.logits),
          at.of(op.targets),
          at.of<RowInfo>(op.rows),
          at.of<Score>(op.scores),
          at.of(op.dlogits)};
}

inline PixelSoftmax pixel_softmax(const ChannelSoftmax& op, const Addresses& at) {
  return {op.channels, at.array(op.x), at.array(op.dy), at.array(op.out)};
}

inline ViewMean view_mean(const JoinViews& op, const Addresses& at) {
  return {op.batch, op.logits.count() / op.joined.count(), op.joined.count() / op.batch,
          at.array(op.logits), at.of(op.joined)};
}

inline Unfolding unfolding(const Unfold& op, const Addresses& at) {
  return {op.window, op.channels, op.kept, op.backward, at.array(op.picture), at.array(op.taps)};
}

/// Unfold, for one value.
struct UnfoldedValue {
  Unfolding all;

  LOCKSTEP_PORTABLE void operator()(Index i) const {
    all(i / all.run(), {i % all.run(), i % all.run() + 1});
  }
};

}  // namespace lockstep
