#pragma once

#include <cmath>
#include <cstdint>

#include "core/data_type.h"
#include "runtime/math/rules.h"

namespace lockstep {

struct SolverRule {
  enum class Kind : std::uint8_t {
    sgd,
    adam,
    adamw,
    lars,
    lamb,
    rmsprop,
    adagrad,
    adadelta,
    rprop
  };

  Kind kind = Kind::sgd;
  float momentum = 0;
  bool nesterov = false;
  double beta1 = 0;  ///< The share that Adam's first moment keeps...
  double beta2 = 0;  ///< ...and its second, or RMSProp's or Adadelta's.
  float epsilon = 0;
  float trust_coefficient = 1;
  float clip_norm = 0;       ///< 0 is no clipping.
  double average_decay = 0;  ///< The share that the weights' average keeps.
  bool scales_loss = false;
  bool rate_in_momentum = false;
  bool epsilon_before_correction = false;
  bool l1_decay = false;
  float shrink = 0, growth = 0, least_step = 0, largest_step = 0;  ///< Rprop's.

  LOCKSTEP_PORTABLE bool like_adam() const {
    return kind == Kind::adam || kind == Kind::adamw || kind == Kind::lamb;
  }
  LOCKSTEP_PORTABLE bool has_first_moment() const {
    return like_adam() || kind == Kind::adadelta || kind == Kind::rprop || momentum != 0;
  }
  LOCKSTEP_PORTABLE bool has_second_moment() const {
    return kind != Kind::sgd && kind != Kind::lars;
  }
};

/// How one tensor of the arena changes.
struct TensorRule {
  Range pieces;
  /// Multiplies the learning rate. For a statistic, it is the share that a new batch gets.
  float rate = 1;
  float weight_decay = 0;
  bool statistic = false;  ///< Its "gradient" is the batch's value, which it moves towards.
  bool adaptive = false;   ///< LARS or LAMB scales its steps to its norm.
  float momentum = 0;
  bool debiased = false;  ///< A statistic that owes nothing to its starting value.
};

/// A run of one tensor's floats, and the unit of the solver's work.
struct Piece {
  static constexpr int most = 2048;

  Index begin = 0;
  int size = 0;
  int tensor = 0;
};

/// What the solver carries from step to step besides its moments. It lives on the device.
struct SolverState {
  static constexpr int steps_to_raise_scale = 2000;

  Index updates = 0;  ///< Steps that were not skipped.
  Index steps_at_scale = 0;
  float loss_scale = 1;
  bool diverged = false;  ///< An update has left a weight that is not finite.

  // Of the latest step.
  bool skipped = false;
  float gradient_norm = 0;  ///< Before clipping; 0 if nothing needed it.
  float gradient_factor = 1;
  float first_correction = 1;
  float second_correction = 1;
};

/// By multiplications alone, which every processor rounds alike.
LOCKSTEP_PORTABLE double whole_power(double base, Index exponent) {
  double result = 1;
  for (; exponent > 0; exponent /= 2, base *= base) result *= exponent % 2 == 1 ? base : 1;
  return result;
}

/// All of BeginUpdate, as one item.
struct UpdateStart {
  SolverRule rule;
  Index count;
  const TensorRule* tensors;
  const float* norms;
  SolverState* solver;

  LOCKSTEP_PORTABLE void operator()(Index /*item*/) const {
    SolverState& state = *solver;
    double squares = 0;
    for (Index i = 0; i < count; ++i) {
      if (!tensors[i].statistic) squares += static_cast<double>(norms[i]) * norms[i];
    }
    state.gradient_norm = static_cast<float>(sqrt(squares) / state.loss_scale);
    const bool finite = std::isfinite(state.gradient_norm);
    const float clip = rule.clip_norm / (state.gradient_norm + 1e-6F);
    state.gradient_factor = (rule.clip_norm > 0 && clip < 1 ? clip : 1) / state.loss_scale;
    // Clipping must not hide a divergence, and nor may skipping for ever.
    if (!finite) state.gradient_factor = NAN;
    state.skipped = !finite && state.loss_scale > 1;

    if (state.skipped) {
      state.loss_scale /= 2;
      state.steps_at_scale = 0;
      return;
    }
    if (rule.scales_loss && ++state.steps_at_scale == SolverState::steps_to_raise_scale) {
      if (state.loss_scale < 0x1p60F) state.loss_scale *= 2;
      state.steps_at_scale = 0;
    }
    ++state.updates;
    state.first_correction = static_cast<float>(1 / (1 - whole_power(rule.beta1, state.updates)));
    state.second_correction = static_cast<float>(1 / (1 - whole_power(rule.beta2, state.updates)));
  }
};

/// The scalars of one tensor's update in one step.
struct StepFactors {
  bool statistic;
  float gradient_factor, weight_decay, trust, rate;
  float first_gain, second_gain, first_correction, second_correction, average_gain;
  float momentum, epsilon;
  bool starting;
};

/// An Update with its memory.
struct UpdateArrays {
  SolverRule rule;
  const StepState* state;
  SolverState* solver;
  const TensorRule* tensors;
  const Piece* pieces;
  const float* gradient;
  float *first, *second, *weight, *average;
  const float *weight_norms, *step_norms;
  float* direction;
  Array copy;

  LOCKSTEP_PORTABLE StepFactors factors(int tensor) const {
    const TensorRule& own = tensors[tensor];
    StepFactors result{own.statistic,
                       solver->gradient_factor,
                       own.weight_decay,
                       own.adaptive && weight_norms != nullptr ? trust(tensor) : 1,
                       own.statistic ? own.rate : own.rate * state->learning_rate,
                       static_cast<float>(1 - rule.beta1),
                       static_cast<float>(1 - rule.beta2),
                       solver->first_correction,
                       solver->second_correction,
                       solver->updates == 1 ? 1 : static_cast<float>(1 - rule.average_decay),
                       own.momentum,
                       rule.epsilon,
                       solver->updates == 1};
    if (own.statistic) {
      if (own.debiased && own.rate > 0)
        result.rate =
            static_cast<float>(own.rate / (1 - whole_power(1.0 - own.rate, solver->updates)));
    } else if (rule.rate_in_momentum || rule.kind == SolverRule::Kind::rprop) {
      // These rules apply the rate themselves.
      result.trust = result.rate;
      result.rate = own.rate > 0 ? 1 : 0;
    }
    if (rule.epsilon_before_correction) result.epsilon *= sqrtf(solver->second_correction);
    return result;
  }

  LOCKSTEP_PORTABLE float trust(int tensor) const {
    const float size = weight_norms[tensor];
    const float step = step_norms[tensor];
    if (size == 0 || step == 0) return 1;
    if (rule.kind == SolverRule::Kind::lamb) return size / step;
    return rule.trust_coefficient * size /
           (step * solver->gradient_factor + tensors[tensor].weight_decay * size + rule.epsilon);
  }
};

/// TensorNorms' last stage, for one tensor.
struct NormOfPieces {
  const TensorRule* tensors;
  const double* squares;  ///< Of each piece.
  float* norms;

  LOCKSTEP_PORTABLE void operator()(Index tensor) const {
    double sum = 0;
    for (Index i = tensors[tensor].pieces.begin; i < tensors[tensor].pieces.end; ++i) {
      sum += squares[i];
    }
    norms[tensor] = static_cast<float>(sqrt(sum));
  }
};

}  // namespace lockstep
