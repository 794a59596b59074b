#pragma once

#include <cmath>
#include <cstdint>

#include "core/portable.h"
#include "core/random.h"

namespace lockstep {

/// All that changes from step to step. It lives in device memory, because a captured graph
/// freezes scalar arguments.
struct StepState {
  Index step = 0;
  float learning_rate = 0;
  float sample_weight = 0;  ///< One over the number of samples in the global batch.
  int first_row = 0;        ///< Where this rank's rows start in the global batch.
};

/// Marks a row that only pads a short batch. It adds nothing to any gradient.
inline constexpr std::int32_t padding_label = -1;

/// How the network did on one sample.
struct Score {
  float loss = 0;
  std::int32_t place = 0;  ///< How many classes came before the right one; 0 is a hit.
};

struct Activation {
  enum class Kind : std::uint8_t { relu, leaky_relu, sigmoid, tanh, gelu, silu };

  Kind kind = Kind::relu;
  float negative_slope = 0;

  /// Whether backward reads the output; otherwise it reads the input.
  bool keeps_output() const {
    return kind == Kind::relu || kind == Kind::sigmoid || kind == Kind::tanh;
  }
};

struct SgdRule {
  float momentum = 0;
  float weight_decay = 0;
  bool nesterov = false;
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

/// Ties go to the lower class, as in an argmax. A NaN on either side counts against the label.
LOCKSTEP_PORTABLE bool outranks(float logit, int index, float label_logit, int label) {
  return index < label ? !(logit < label_logit) : index > label && !(logit <= label_logit);
}

/// `sum` adds up exp(logit - largest) over the row.
LOCKSTEP_PORTABLE float cross_entropy(float label_logit, float largest, float sum) {
  return logf(sum) + (largest - label_logit);
}

}  // namespace lockstep
