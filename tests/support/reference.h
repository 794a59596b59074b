#pragma once

#include <cstddef>
#include <functional>
#include <span>
#include <stdexcept>
#include <vector>

#include "runtime/program.h"

namespace lockstep::test {

/// Runs a program in fp64, with the plainest loops that the definitions allow. It shares no formula
/// and no index arithmetic with the backends, other than dropout's random draws.
class Reference {
 public:
  explicit Reference(Program program);

  void write(const View& view, const void* from);
  void run();

  /// Of a view that holds floats of any width. Nothing is rounded to that width.
  std::span<double> values(const View& view) {
    return std::span(doubles_[view.buffer]).subspan(view.offset / size_of(view.type), view.count());
  }

  /// Of a view of Scores.
  double& loss(const View& scores, Index row) {
    return values(scores)[row * sizeof(Score) / sizeof(float)];
  }

  /// Of any other view, and the rest of a Score.
  template <class T>
  T* raw(const View& view) {
    return reinterpret_cast<T*>(bytes_[view.buffer].data() + view.offset);
  }

 private:
  void apply(const Normalize& op);
  /// These two are tested against the loader, and against unpacked weights.
  static void apply(const CutPictures& /*op*/) { throw std::logic_error("no reference"); }
  static void apply(const PackWeights& /*op*/) { throw std::logic_error("no reference"); }
  void apply(const Pad& op);
  void apply(const FoldNorm& op);
  void apply(const ConvMoments& op);
  void apply(const ConvForward& op);
  void apply(const ConvBackwardData& op);
  void apply(const ConvBackwardWeights& op);
  void apply(const PooledConvWeights& op);
  void apply(const MatMul& op);
  void apply(const ColumnSum& op);
  void apply(const PoolForward& op);
  void apply(const PoolBackward& op);
  void apply(const Activate& op);
  void apply(const ActivateBackward& op);
  void apply(const Dropout& op);
  void apply(const Add& op);
  void apply(const SoftmaxCrossEntropy& op);
  void apply(const OutputLoss& op);
  void apply(const JoinViews& op);
  void apply(const ChannelSoftmax& op);
  void apply(const Unfold& op);
  void apply(const Allreduce& /*one rank's sum is itself*/) {}
  void apply(const Cast& op);
  void apply(const Concat& op);
  void apply(const ResponseNorm& op);
  void apply(const ChannelSums& op);
  void apply(const NormFactors& op);
  void apply(const ChannelAffine& op);
  void apply(const NormBackward& op);
  void apply(const Accumulate& op);
  void apply(const TensorNorms& op);
  void apply(const BeginUpdate& op);
  void apply(const Update& op);

  /// Gives a row's loss and writes its gradient, from its logits and its targets.
  using RowRule =
      std::function<double(std::span<const double>, std::span<const double>, std::span<double>)>;
  void score_rows(const LossOperands& op, const RowRule& rule, double threshold = 0);
  std::span<double> zeroed(const View& view);
  void widen(const View& view);
  double value_or(const View& view, Index i, double otherwise);
  double gated(const View& mask, Index i, double value);
  Index real_values(const ChannelLayout& layout, const View& state);
  double values_summed(const ChannelLayout& layout, const View& state);
  double trust_ratio(const Update& op, int tensor);

  Program program_;
  std::vector<std::vector<std::byte>> bytes_;
  std::vector<std::vector<double>> doubles_;
};

}  // namespace lockstep::test
