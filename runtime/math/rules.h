#pragma once

#include <cmath>
#include <cstdint>

#include "core/portable.h"
#include "core/random.h"
#include "core/row_info.h"
#include "core/shape.h"
#include "runtime/math/activation.h"

namespace lockstep {

/// All that changes from pass to pass. It lives in device memory, because a captured graph
/// freezes scalar arguments.
struct StepState {
  Index step = 0;
  float learning_rate = 0;
  float sample_weight = 0;  ///< One over the number of samples in the global batch.
  int first_row = 0;        ///< Where this rank's rows start in the global batch.
  int rows = 0;             ///< Those that are not padding.
  int rows_on_all_ranks = 0;
  int pass = 0;  ///< From 0 in each step.
};

enum class Loss : std::uint8_t { softmax_cross_entropy, mse, binary_cross_entropy };

/// How the network did on one sample.
struct Score {
  float loss = 0;
  std::int32_t place = 0;  ///< How many classes came before the right one; 0 is a hit.
  std::int32_t label = 0;
  std::int32_t guess = 0;  ///< The class that came first.

  /// An auxiliary loss only adds to the main one.
  LOCKSTEP_PORTABLE void take(const Score& found, bool auxiliary) {
    if (auxiliary) {
      loss += found.loss;
    } else {
      *this = found;
    }
  }
};

/// y = x (k + alpha * the mean of x² over a window)^-beta
struct ResponseRule {
  int size = 1;
  float alpha = 0;
  float beta = 0;
  float k = 1;
  Extent within{0, 0};  ///< If set, the window is a square in a channel of this size.

  LOCKSTEP_PORTABLE bool across() const { return within.height == 0; }
  LOCKSTEP_PORTABLE float cells() const {
    return static_cast<float>(across() ? size : size * size);
  }

  LOCKSTEP_PORTABLE int before() const { return size / 2; }
  LOCKSTEP_PORTABLE int after() const { return (size - 1) / 2; }

  /// The places along a line of `length` that lie from `back` before `at` to `ahead` after it.
  LOCKSTEP_PORTABLE static Range around(Index at, Index length, int back, int ahead) {
    return {at < back ? 0 : at - back, at + ahead < length ? at + ahead + 1 : length};
  }
};

struct DropoutRule {
  float probability = 0;
  Random random;

  /// Depends on the row's place in the global batch, so that every rank count draws alike.
  LOCKSTEP_PORTABLE Random stream(const StepState& state, Index row) const {
    return random.child(state.step).child(state.first_row + row);
  }

  LOCKSTEP_PORTABLE float factor(Random row_stream, std::uint32_t element) const {
    const float kept = 1.0F / (1.0F - probability);
    return row_stream.uniform(element) < probability ? 0.0F : kept;
  }
};

LOCKSTEP_PORTABLE float normalized(float pixel, float mean, float deviation) {
  return (pixel - mean) / deviation;
}

/// The position in `picture` that lies under a position of an input.
LOCKSTEP_PORTABLE Index place_in(Extent picture, const Placement& placement, Extent input,
                                 Index position) {
  const auto along = [](int size, float start, float length, Index at, int count) {
    const float share = (static_cast<float>(at) + 0.5F) / static_cast<float>(count);
    const float place = (start + length * share) * static_cast<float>(size);
    return static_cast<Index>(fminf(fmaxf(place, 0), static_cast<float>(size - 1)));
  };
  const Index y = position / input.width;
  const Index x = position % input.width;
  return along(picture.height, placement.top, placement.height, y, input.height) * picture.width +
         along(picture.width, placement.left, placement.width, x, input.width);
}

/// Ties go to the lower class, as in an argmax. A NaN on either side counts against the label.
LOCKSTEP_PORTABLE bool outranks(float logit, int index, float label_logit, int label) {
  // Without branches, which a CPU would guess wrong half of the time.
  const int earlier = static_cast<int>(index < label) & static_cast<int>(!(logit < label_logit));
  const int later = static_cast<int>(index > label) & static_cast<int>(!(logit <= label_logit));
  return (earlier | later) != 0;
}

struct Softmax {
  float largest;
  float sum;  ///< Of exp(logit - largest).
  float logit_sum;
};

/// The distribution over the classes that a row should give.
struct Target {
  RowInfo row;
  int classes;
  float smoothing;

  LOCKSTEP_PORTABLE float share_of(int label) const {
    const float own = (label == row.label ? 1 - row.mixed_share : 0) +
                      (label == row.mixed_label ? row.mixed_share : 0);
    return (1 - smoothing) * own + smoothing / static_cast<float>(classes);
  }

  LOCKSTEP_PORTABLE float cross_entropy(const float* logits, Softmax softmax) const {
    float gap = softmax.largest - logits[row.label];
    if (row.mixed_share > 0) gap += row.mixed_share * (logits[row.label] - logits[row.mixed_label]);
    if (smoothing > 0) {
      gap += smoothing * (softmax.largest - softmax.logit_sum / static_cast<float>(classes) - gap);
    }
    return logf(softmax.sum) + gap;
  }
};

}  // namespace lockstep
