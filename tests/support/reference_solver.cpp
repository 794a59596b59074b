// The reference's solver, written from PyTorch's documentation and the papers on LARS and LAMB.
#include <algorithm>
#include <cmath>

#include "tests/support/reference.h"

namespace lockstep::test {
namespace {

using Kind = SolverRule::Kind;

/// `g` has no decay in it yet. For LARS and LAMB, the trust ratio is left to the caller.
double direction_of(const SolverRule& rule, double momentum, double t, double g, double decay,
                    double trust, double& m, double& v) {
  if (rule.kind != Kind::adamw && rule.kind != Kind::lamb) g += decay;
  switch (rule.kind) {
    case Kind::sgd:
    case Kind::lars:
      m = momentum * m + trust * g;
      return rule.nesterov ? trust * g + momentum * m : m;
    case Kind::adadelta:
      v = rule.beta2 * v + (1 - rule.beta2) * g * g;
      g *= std::sqrt(m + rule.epsilon) / std::sqrt(v + rule.epsilon);
      m = rule.beta2 * m + (1 - rule.beta2) * g * g;
      return g;
    case Kind::rprop:
      if (t == 1) v = trust;
      if (g * m != 0) v *= g * m > 0 ? rule.growth : rule.shrink;
      v = std::clamp<double>(v, rule.least_step, rule.largest_step);
      m = g * m < 0 ? 0 : g;
      return m == 0 ? 0 : std::copysign(v, m);
    case Kind::adagrad:
      v += g * g;
      return g / (std::sqrt(v) + rule.epsilon);
    case Kind::rmsprop:
      v = rule.beta2 * v + (1 - rule.beta2) * g * g;
      return m = momentum * m + g / (std::sqrt(v) + rule.epsilon);
    default:
      m = rule.beta1 * m + (1 - rule.beta1) * g;
      v = rule.beta2 * v + (1 - rule.beta2) * g * g;
      if (rule.epsilon_before_correction) {
        return std::sqrt(1 - std::pow(rule.beta2, t)) / (1 - std::pow(rule.beta1, t)) * m /
               (std::sqrt(v) + rule.epsilon);
      }
      const double step = m / (1 - std::pow(rule.beta1, t)) /
                          (std::sqrt(v / (1 - std::pow(rule.beta2, t))) + rule.epsilon);
      return rule.kind == Kind::adam ? step : trust * (step + decay);
  }
}

double decay_of(const SolverRule& rule, const TensorRule& own, double weight) {
  return own.weight_decay * (rule.l1_decay ? std::copysign(1, weight) : weight);
}

}  // namespace

void Reference::apply(const Accumulate& op) {
  if (raw<StepState>(op.state)->pass == 0) zeroed(op.sum);
  for (Index i = 0; i < op.sum.count(); ++i) values(op.sum)[i] += values(op.gradient)[i];
}

void Reference::apply(const TensorNorms& op) {
  const auto norms = zeroed(op.norms);
  for (const Piece& piece : std::span(raw<Piece>(op.pieces), op.piece_count())) {
    for (const double value : values(op.arena).subspan(piece.begin, piece.size)) {
      norms[piece.tensor] = std::hypot(norms[piece.tensor], value);
    }
  }
}

void Reference::apply(const BeginUpdate& op) {
  SolverState& state = *raw<SolverState>(op.solver);
  double norm = 0;
  for (Index i = 0; i < op.norms.count(); ++i) {
    if (!raw<TensorRule>(op.tensors)[i].statistic)
      norm = std::hypot(norm, values(op.norms)[i] / state.loss_scale);
  }
  const double clip = op.rule.clip_norm > 0 ? std::min(1.0, op.rule.clip_norm / (norm + 1e-6)) : 1;
  state.gradient_factor = static_cast<float>(clip / state.loss_scale);
  state.skipped = !std::isfinite(norm);
  state.updates += state.skipped ? 0 : 1;
  if (!op.rule.scales_loss) return;
  state.steps_at_scale = state.skipped ? 0 : (state.steps_at_scale + 1) % 2000;
  if (state.steps_at_scale == 0) state.loss_scale *= state.skipped ? 0.5F : 2.0F;
}

double Reference::trust_ratio(const Update& op, int tensor) {
  const TensorRule& own = raw<TensorRule>(op.tensors)[tensor];
  if (!own.adaptive || !op.weight_norms) return 1;
  const double weight = values(op.weight_norms)[tensor];
  const double step = values(op.step_norms)[tensor];
  if (op.rule.kind == Kind::lamb) return weight / step;
  return op.rule.trust_coefficient * weight /
         (step * raw<SolverState>(op.solver)->gradient_factor + own.weight_decay * weight +
          op.rule.epsilon);
}

void Reference::apply(const Update& op) {
  const SolverState& state = *raw<SolverState>(op.solver);
  if (state.skipped) return;
  const auto store = [this](const View& view, Index i, double value) {
    if (view) values(view)[i] = value;
  };
  const double kept = state.updates == 1 ? 0 : op.rule.average_decay;
  const auto t = static_cast<double>(state.updates);
  const bool holds_rate = op.rule.rate_in_momentum || op.rule.kind == Kind::rprop;
  for (const Piece& piece : std::span(raw<Piece>(op.pieces), op.piece_count())) {
    const TensorRule& own = raw<TensorRule>(op.tensors)[piece.tensor];
    const double rate = own.rate * raw<StepState>(op.state)->learning_rate;
    const double share = own.debiased ? own.rate / (1 - std::pow(1.0 - own.rate, t)) : own.rate;
    const double factor = holds_rate ? rate : trust_ratio(op, piece.tensor);
    const double step = holds_rate ? 1 : rate;
    for (Index i = piece.begin; i < piece.begin + piece.size; ++i) {
      double& weight = values(op.weight)[i];
      double m = value_or(op.first, i, 0);
      double v = value_or(op.second, i, 0);
      const double g = values(op.gradient)[i];
      const double direction =
          own.statistic ? 0
                        : direction_of(op.rule, own.momentum, t, g * state.gradient_factor,
                                       decay_of(op.rule, own, weight), factor, m, v);
      if (op.direction) {
        values(op.direction)[i] = direction;
        continue;
      }
      weight = own.statistic ? (1 - share) * weight + share * g : weight - step * direction;
      raw<SolverState>(op.solver)->diverged |= !std::isfinite(weight);
      store(op.copy, i, weight);
      store(op.first, i, m);
      store(op.second, i, v);
      store(op.average, i, kept * value_or(op.average, i, 0) + (1 - kept) * weight);
    }
  }
}

}  // namespace lockstep::test
