#pragma once

#include <string_view>

#include "runtime/math/rules.h"
#include "runtime/ops/access.h"

// The ops after the last layer.
namespace lockstep {

/// Writes a Score per row and, if `dlogits` is present, the gradient of the global batch's mean,
/// times the loss scale if `solver` is present. The logits are fp32.
struct LossOperands {
  int batch = 1;
  int classes = 1;
  View state, logits, rows, scores, dlogits;
  float smoothing = 0;
  View solver{};
  float weight = 1;
  bool auxiliary = false;  ///< It adds to the losses that the scores already hold.
  View targets{};          ///< If absent, the rows' labels stand for them.
  Access access() const {
    return {{state, logits, rows, solver, targets, auxiliary ? scores : View{}}, {scores, dlogits}};
  }
};

struct SoftmaxCrossEntropy : LossOperands {
  static constexpr std::string_view name = "softmax_cross_entropy";
};

/// The mean over the outputs of a loss that takes each alone.
struct OutputLoss : LossOperands {
  static constexpr std::string_view name = "output_loss";
  Loss loss = Loss::mse;
};

/// From the logits of a whole batch for each view, the logarithms of the views' mean probabilities.
struct JoinViews {
  static constexpr std::string_view name = "join_views";
  int batch = 1;
  View logits, joined;
  Access access() const { return {{logits}, {joined}}; }
};

}  // namespace lockstep
