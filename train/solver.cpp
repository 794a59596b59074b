#include "train/solver.h"

#include <algorithm>
#include <tuple>

#include "core/error.h"
#include "core/rare_field.h"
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
          keys.write, keys.form};
}

Codec batch_codec(int& size) {
  const Codec count = integer(size, 1);
  return {count.expected + ", or all",
          [=, &size](const Value& value) {
            if (lower_case(value.text) == "all") {
              size = SolverConfig::whole_dataset;
            } else {
              count.read(value);
            }
          },
          [=, &size] {
            return size == SolverConfig::whole_dataset ? Value::scalar("all") : count.write();
          }};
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
          optional("decay_mult", number(decay_mult, 0), "Multiplies the weight decay."),
          optional("momentum", number(momentum, 0, 1), "In place of the solver's.")};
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
  if (type == Type::rmsprop || type == Type::adagrad || type == Type::rprop) solver.lr = 1e-2;
  if (type == Type::adamw || type == Type::lamb) solver.weight_decay = 1e-2;
  if (type == Type::adagrad) solver.eps = 1e-10;
  if (type == Type::lamb || type == Type::adadelta) solver.eps = 1e-6;
  if (type == Type::adadelta) std::tie(solver.lr, solver.alpha) = std::pair(1, 0.9);
  return solver;
}

Fields SolverConfig::common_fields() {
  return {
      optional("type", choice(type, type_names()), "The update rule; see [Solvers](solvers.md)."),
      required("batch_size", batch_codec(batch_size),
               "Samples per step over all ranks. It need not divide by their number."),
      optional("micro_batch_size", integer(micro_batch_size, 1),
               "The most that a rank takes at once; beyond it, gradients are accumulated."),
      optional("steps", integer(steps, 0), "How long to train. 0 only writes the starting model."),
      optional("epochs", number(epochs, 0),
               "Instead of `steps`; overriding one replaces the other."),
      optional("lr", number(lr, 0),
               "The rate that the schedule scales; 0.01 for `rmsprop`, `adagrad` and `rprop`, and "
               "1 for `adadelta`."),
      optional("weight_decay", number(weight_decay, 0), "0.01 for `adamw` and `lamb`."),
      rare("regularization", choice(regularization, {"l2", "l1"}), "l2",
           "With `l1`, decay follows a weight's sign and not its value."),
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
  const auto from_zero = [](double& value) { return number(value, 0); };
  switch (type) {
    case Type::sgd:
      return {velocity, lookahead,
              rare("rate_in_momentum", flag(rate_in_momentum), "false",
                   "Caffe's rule: the velocity sums the rate times the gradient.")};
    case Type::lars:
      return {velocity, lookahead, epsilon,
              optional("trust_coefficient", number(trust_coefficient, 0),
                       "A step's size over its tensor's.")};
    case Type::rmsprop:
      return {velocity, epsilon,
              optional("alpha", number(alpha, 0, 1), "The share that the mean square keeps.")};
    case Type::adagrad:
      return {epsilon};
    case Type::adadelta:
      return {optional("rho", number(alpha, 0, 1), "The share that the mean squares keep."),
              epsilon};
    case Type::rprop:
      return {optional("etas", list(etas, from_zero),
                       "Multiply a weight's step when its gradient turns, and when it does not."),
              optional("step_sizes", list(step_sizes, from_zero),
                       "The least and the largest step. The first is `lr`.")};
    default:
      return {optional("betas", list(betas, [](double& beta) { return number(beta, 0, 1); }),
                       "The shares that the two moments keep."),
              epsilon,
              rare("eps_before_correction", flag(eps_before_correction), "false",
                   "Caffe's rule: `eps` is added before the bias correction.")};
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
  if (nesterov && largest_momentum() == 0) {
    throw InputError("{}: solver: 'nesterov' needs a 'momentum' above 0", place);
  }
  if (betas.size() != 2 || std::ranges::max(betas) == 1 || alpha == 1 || ema == 1) {
    throw InputError(
        "{}: solver: 'betas' takes two numbers; they, 'alpha', 'rho' and 'ema' must be below 1",
        place);
  }
  if (etas.size() != 2 || etas[0] >= 1 || etas[1] <= 1 || step_sizes.size() != 2 ||
      step_sizes[0] > step_sizes[1]) {
    throw InputError(
        "{}: solver: 'etas' must be [below 1, above 1], and 'step_sizes' [least, largest]", place);
  }
  if (type == Type::rprop && schedule.varies()) {
    throw InputError(
        "{}: solver: rprop sizes its own steps, so it takes no schedule; solver.schedule=null "
        "unsets it",
        place);
  }
  if (largest_momentum() > 0 && type != Type::sgd && type != Type::lars && type != Type::rmsprop) {
    throw InputError("{}: solver.parameters: this type of solver has no 'momentum'", place);
  }
  // Beside `epochs: 90`, a milestone of 30 is far more likely to mean epochs than steps.
  std::vector<Period> periods = schedule.milestones;
  periods.insert(periods.end(), {schedule.step_size, schedule.warmup, schedule.burn_in});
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

double SolverConfig::largest_momentum() const {
  double largest = momentum;
  for (const ParameterGroup& group : parameters) largest = std::max(largest, group.momentum);
  return largest;
}

Index SolverConfig::total_steps(Index steps_per_epoch) const {
  return steps >= 0 ? steps : Period{Period::Unit::epochs, epochs}.in_steps(steps_per_epoch);
}

}  // namespace lockstep
