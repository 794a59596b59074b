#include "train/solver.h"

#include <algorithm>

#include "core/error.h"
#include "core/text.h"

namespace lockstep {
namespace {

Codec group_codec(ParameterGroup& group) {
  const Codec keys = section(group.fields(), "solver.parameters");
  return {keys.expected,
          [=, &group](const Value& value) {
            keys.read(value);
            group.place = value.place;
          },
          keys.write};
}

void check_group(const ParameterGroup& group, const Graph& graph) {
  const auto holds_any = [&](const ParameterGroup& part) {
    return std::ranges::any_of(graph.nodes(), [&](const Node& node) {
      return std::ranges::any_of(node.parameters,
                                 [&](const Parameter& any) { return part.holds(node, any); });
    });
  };
  for (const std::string& pattern :
       group.match.empty() ? std::vector<std::string>{"*"} : group.match) {
    if (!holds_any({{pattern}, group.type, 1, 1, ""})) {
      throw InputError("{}: solver.parameters: '{}' matches no learned tensor{}", group.place,
                       pattern, group.type.empty() ? "" : " in a layer of type " + group.type);
    }
  }
}

}  // namespace

Fields ParameterGroup::fields() {
  return {optional("match", list(match, text),
                   "Patterns of tensors, layers or blocks; all if left out."),
          optional("type", text(type), "Only in layers of this type."),
          optional("lr_mult", number(lr_mult, 0), "Multiplies the learning rate."),
          optional("decay_mult", number(decay_mult, 0), "Multiplies the weight decay.")};
}

bool ParameterGroup::holds(const Node& node, const Parameter& parameter) const {
  const auto names_it = [&](const std::string& pattern) {
    return name_matches(pattern, parameter.name);
  };
  return !parameter.statistic() && (type.empty() || lower_case(type) == node.type) &&
         (match.empty() || std::ranges::any_of(match, names_it));
}

SolverConfig SolverConfig::of_type(Type type) {
  SolverConfig solver{.type = type};
  if (type == Type::rmsprop || type == Type::adagrad) solver.lr = 1e-2;
  if (type == Type::adamw || type == Type::lamb) solver.weight_decay = 1e-2;
  if (type == Type::adagrad) solver.eps = 1e-10;
  if (type == Type::lamb) solver.eps = 1e-6;
  return solver;
}

Fields SolverConfig::common_fields() {
  return {
      optional("type", choice(type, type_names()), "The update rule; see [Solvers](solvers.md)."),
      required("batch_size", integer(batch_size, 1),
               "Samples per step over all ranks. It need not divide by their number."),
      optional("micro_batch_size", integer(micro_batch_size, 1),
               "The most that a rank takes at once; beyond it, gradients are accumulated."),
      optional("steps", integer(steps, 0), "How long to train. 0 only writes the starting model."),
      optional("epochs", number(epochs, 0),
               "Instead of `steps`; overriding one replaces the other."),
      optional("lr", number(lr, 0),
               "The rate that the schedule scales; 0.01 for `rmsprop` and `adagrad`."),
      optional("weight_decay", number(weight_decay, 0), "0.01 for `adamw` and `lamb`."),
      optional("clip_norm", number(clip_norm, 0),
               "Scales the gradient down to this norm; 0 does not."),
      optional("ema", number(ema, 0, 1), "The decay of an average of the weights; 0 keeps none."),
      optional("parameters", list(parameters, group_codec), "See below. A later entry wins."),
      optional("schedule", schedule.codec(), "See below. Constant if left out."),
  };
}

Fields SolverConfig::own_fields() {
  const Field velocity =
      optional("momentum", number(momentum, 0, 1), "The share of the velocity that a step keeps.");
  const Field lookahead = optional("nesterov", flag(nesterov), "Nesterov's momentum.");
  const Field epsilon = optional("eps", number(eps, 1e-30), "Added to the divisor.");
  switch (type) {
    case Type::sgd:
      return {velocity, lookahead};
    case Type::lars:
      return {velocity, lookahead, epsilon,
              optional("trust_coefficient", number(trust_coefficient, 0),
                       "A step's size over its tensor's.")};
    case Type::rmsprop:
      return {velocity, epsilon,
              optional("alpha", number(alpha, 0, 1), "The share that the mean square keeps.")};
    case Type::adagrad:
      return {epsilon};
    default:
      return {optional("betas", list(betas, [](double& beta) { return number(beta, 0, 1); }),
                       "The shares that the two moments keep."),
              epsilon};
  }
}

Codec SolverConfig::codec() {
  return {"a section",
          [this](const Value& value) {
            read_field(common_fields().front(), value, "solver");
            *this = of_type(type);
            read_fields(common_fields() + own_fields(), value, "solver");
          },
          [this] { return write_fields(common_fields() + own_fields()); }};
}

void SolverConfig::validate(const Graph& graph, const std::string& place) const {
  if ((steps >= 0) == (epochs >= 0)) {
    throw InputError("{}: solver: give either 'steps' or 'epochs'; it has {}", place,
                     steps >= 0 ? "both" : "neither");
  }
  if (nesterov && momentum == 0) {
    throw InputError("{}: solver: 'nesterov' needs a 'momentum' above 0", place);
  }
  if (betas.size() != 2 || std::ranges::max(betas) == 1 || alpha == 1 || ema == 1) {
    throw InputError(
        "{}: solver: 'betas' takes two numbers; they, 'alpha' and 'ema' must be below 1", place);
  }
  // Beside `epochs: 90`, a milestone of 30 is far more likely to mean epochs than steps.
  std::vector<Period> periods = schedule.milestones;
  periods.insert(periods.end(), {schedule.step_size, schedule.warmup});
  for (const Period& any : periods) {
    if (any.unit == Period::Unit::bare && any.amount > 0 && any.amount <= epochs) {
      throw InputError(
          "{0}: solver.schedule: in a run of {1} epochs, {2} could mean either unit; write '{2} "
          "epochs' or '{2} steps'",
          place, epochs, any.amount);
    }
  }
  for (const ParameterGroup& group : parameters) check_group(group, graph);
}

Index SolverConfig::total_steps(Index steps_per_epoch) const {
  return steps >= 0 ? steps : Period{Period::Unit::epochs, epochs}.in_steps(steps_per_epoch);
}

}  // namespace lockstep
