#include "train/solver.h"

#include "core/error.h"

namespace lockstep {

Fields SolverConfig::fields() {
  return {
      optional("type", choice(type, {"sgd"}), "The update rule, with PyTorch's arithmetic."),
      required("batch_size", integer(batch_size, 1),
               "Samples per step over all ranks. It need not divide by their number."),
      optional("steps", integer(steps, 0), "How long to train. 0 only writes the starting model."),
      optional("epochs", number(epochs, 0),
               "Instead of `steps`; overriding one replaces the other."),
      optional("lr", number(lr, 0), "The learning rate that the schedule scales."),
      optional("momentum", number(momentum, 0, 1), "The share of the velocity that a step keeps."),
      optional("nesterov", flag(nesterov), "Nesterov's momentum."),
      optional("weight_decay", number(weight_decay, 0),
               "Added to each gradient, times the weight."),
      optional("schedule", schedule.codec(), "See below. Constant if left out."),
  };
}

void SolverConfig::validate(const std::string& place) const {
  if ((steps >= 0) == (epochs >= 0)) {
    throw InputError("{}: solver: give either 'steps' or 'epochs'; it has {}", place,
                     steps >= 0 ? "both" : "neither");
  }
  if (nesterov && momentum == 0) {
    throw InputError("{}: solver: 'nesterov' needs a 'momentum' above 0", place);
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
}

Index SolverConfig::total_steps(Index steps_per_epoch) const {
  return steps >= 0 ? steps : Period{Period::Unit::epochs, epochs}.in_steps(steps_per_epoch);
}

View add_updates(Network& network, const SolverConfig& solver) {
  const SgdRule rule{static_cast<float>(solver.momentum), static_cast<float>(solver.weight_decay),
                     solver.nesterov};
  const View velocity = network.program.persistent(network.weights.bytes);
  // After all of backward, so that the compute lane never waits for a reduction that more backward
  // work could have hidden.
  for (const Range& bucket : network.buckets) {
    network.program.instructions.push_back(
        {SgdUpdate{rule, network.state, slice_of(network.gradients, bucket),
                   slice_of(velocity, bucket), slice_of(network.weights, bucket)}});
  }
  return velocity;
}

}  // namespace lockstep
