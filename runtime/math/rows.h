#pragma once

#include "core/data_type.h"
#include "runtime/math/rules.h"
#include "runtime/math/solver.h"

// Ops on short rows, a row at a time. Both backends run them as they are.
namespace lockstep {

/// What a sample's gradient is multiplied by.
struct LossWeight {
  const StepState* state;
  const SolverState* solver;
  float weight;

  LOCKSTEP_PORTABLE float operator()() const {
    return weight * state->sample_weight * (solver != nullptr ? solver->loss_scale : 1);
  }
};

/// OutputLoss, for one row.
struct RowLoss {
  Loss loss;
  int outputs;
  float smoothing;
  bool auxiliary;
  LossWeight weight;
  const float *all_values, *targets;
  const RowInfo* rows;
  Score* scores;
  float* gradients;

  LOCKSTEP_PORTABLE float value(float x, float wanted) const {
    if (loss == Loss::mse) return (x - wanted) * (x - wanted);
    return fmaxf(x, 0) - x * wanted + log1pf(expf(-fabsf(x)));
  }

  LOCKSTEP_PORTABLE float slope(float x, float wanted) const {
    return loss == Loss::mse ? 2 * (x - wanted) : 1 / (1 + expf(-x)) - wanted;
  }

  /// All of a Score but its loss.
  LOCKSTEP_PORTABLE Score rank(const float* values, int label) const {
    Score score{0, 0, label, 0};
    if (outputs == 1) {
      score.guess = values[0] > (loss == Loss::mse ? 0.5F : 0.0F) ? 1 : 0;
      score.place = score.guess == label ? 0 : 1;
      return score;
    }
    float largest = values[0];
    for (int i = 0; i < outputs; ++i) {
      score.place += outranks(values[i], i, values[label], label) ? 1 : 0;
      score.guess = values[i] > largest ? i : score.guess;
      largest = values[i] > largest ? values[i] : largest;
    }
    return score;
  }

  LOCKSTEP_PORTABLE void operator()(Index row) const {
    const Index first = row * outputs;
    const float* values = all_values + first;
    const Target target{rows[row], outputs, smoothing};
    if (target.row.label == padding_label) {
      scores[row] = {};
      for (int i = 0; gradients != nullptr && i < outputs; ++i) gradients[first + i] = 0;
      return;
    }
    const float factor = weight() / static_cast<float>(outputs);
    double sum = 0;
    for (int i = 0; i < outputs; ++i) {
      const float wanted = targets != nullptr ? targets[first + i] : target.share_of(i);
      sum += value(values[i], wanted);
      if (gradients != nullptr) gradients[first + i] = factor * slope(values[i], wanted);
    }
    Score score = rank(values, target.row.label);
    score.loss = weight.weight * static_cast<float>(sum / outputs);
    scores[row].take(score, auxiliary);
  }
};

LOCKSTEP_PORTABLE Softmax softmax_of(Array logits, Index first, Index count) {
  Softmax softmax{-INFINITY, 0, 0};
  for (Index i = first; i < first + count; ++i) softmax.largest = fmaxf(softmax.largest, logits[i]);
  double sum = 0;
  for (Index i = first; i < first + count; ++i) sum += expf(logits[i] - softmax.largest);
  softmax.sum = static_cast<float>(sum);
  return softmax;
}

/// ChannelSoftmax, for one pixel.
struct PixelSoftmax {
  Index channels;
  Array x, dy, out;

  LOCKSTEP_PORTABLE void operator()(Index pixel) const {
    const Range own{pixel * channels, (pixel + 1) * channels};
    const Softmax softmax = softmax_of(x, own.begin, channels);
    const auto y = [&](Index i) { return expf(x[i] - softmax.largest) / softmax.sum; };
    float mean = 0;
    for (Index i = own.begin; dy && i < own.end; ++i) mean += y(i) * dy[i];
    for (Index i = own.begin; i < own.end; ++i) out.set(i, dy ? y(i) * (dy[i] - mean) : y(i));
  }
};

/// JoinViews, for one sample.
struct ViewMean {
  Index batch, views, classes;
  Array logits;
  float* joined;

  LOCKSTEP_PORTABLE void operator()(Index sample) const {
    float* sums = joined + sample * classes;
    for (Index view = 0; view < views; ++view) {
      const Index first = (view * batch + sample) * classes;
      const Softmax softmax = softmax_of(logits, first, classes);
      const float divisor = logf(softmax.sum * static_cast<float>(views));
      // As logarithms, so that no probability underflows.
      for (Index c = 0; c < classes; ++c) {
        const float term = logits[first + c] - softmax.largest - divisor;
        sums[c] = view == 0 ? term : fmaxf(sums[c], term) + log1pf(expf(-fabsf(sums[c] - term)));
      }
    }
  }
};

}  // namespace lockstep
