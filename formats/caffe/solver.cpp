#include "formats/caffe/solver.h"

#include <algorithm>

#include "core/text.h"
#include "formats/imported.h"

namespace lockstep::caffe {
namespace {

/// Gives each setting the line of the field that it comes from.
struct Writer {
  const Place& place;
  Value& config;

  void operator()(const char* field, const std::string& key, const auto& value) const {
    put(config, place.at(field).text(), {key, value});
  }
};

void convert_rule(const Solver& solver, const Writer& set) {
  const Place& place = set.place;
  place.at("solver_type")
      .expect(!solver.has_type() || !solver.has_solver_type(),
              "give 'type' or 'solver_type', not both");
  const std::vector<std::string> types{"SGD", "Nesterov", "AdaGrad", "RMSProp", "AdaDelta", "Adam"};
  const std::string& type =
      solver.has_solver_type() ? types.at(solver.solver_type()) : solver.type();
  if (!std::ranges::contains(types, type)) {
    place.at("type").refuse("there is no solver '{}'{}", printable(type), suggest(type, types));
  }
  set("type", "solver.type", type == "Nesterov" ? "sgd" : lower_case(type));
  set("base_lr", "solver.lr", solver.base_lr());
  if (type == "SGD" || type == "Nesterov") {
    if (solver.momentum() == 0) return;
    set("momentum", "solver.momentum", solver.momentum());
    set("momentum", "solver.rate_in_momentum", true);
    if (type == "Nesterov") set("type", "solver.nesterov", true);
    return;
  }
  set("delta", "solver.eps", solver.delta());
  if (type == "Adam") {
    set("momentum", "solver.betas", std::vector{solver.momentum(), solver.momentum2()});
    set("delta", "solver.eps_before_correction", true);
  } else if (type == "AdaDelta") {
    set("momentum", "solver.rho", solver.momentum());
  } else {
    place.at("momentum").expect(solver.momentum() == 0, "this type of solver takes no 'momentum'");
    if (type == "RMSProp") set("rms_decay", "solver.alpha", solver.rms_decay());
  }
}

void convert_schedule(const Solver& solver, const Writer& set) {
  const std::vector<std::string> policies{"fixed", "step", "multistep", "exp",
                                          "inv",   "poly", "sigmoid"};
  const std::string& policy = solver.lr_policy();
  if (!std::ranges::contains(policies, policy)) {
    set.place.at("lr_policy")
        .refuse("'lr_policy' cannot be '{}'{}", printable(policy), suggest(policy, policies));
  }
  const std::vector milestones(solver.stepvalue().begin(), solver.stepvalue().end());
  if (policy == "fixed" || (policy == "multistep" && milestones.empty())) return;
  set("lr_policy", "solver.schedule.type", policy);
  if (policy == "step" || policy == "sigmoid")
    set("stepsize", "solver.schedule.step_size", solver.stepsize());
  if (policy == "multistep") {
    // Caffe looks at one of them per step, and only ever at the next.
    set.place.at("stepvalue")
        .expect(std::ranges::adjacent_find(milestones, std::greater_equal()) == milestones.end(),
                "each 'stepvalue' must be above the one before");
    set("stepvalue", "solver.schedule.milestones", milestones);
  }
  if (policy != "poly") set("gamma", "solver.schedule.gamma", solver.gamma());
  if (policy == "inv" || policy == "poly") set("power", "solver.schedule.power", solver.power());
}

}  // namespace

void convert_solver(const Solver& solver, const Place& place, int batch_size, Value& config) {
  const Writer set{place, config};
  convert_rule(solver, set);
  const int passes = solver.iter_size();
  place.at("iter_size").expect(passes > 0, "'iter_size' must be 1 or more");
  if (batch_size > 0) set("iter_size", "solver.batch_size", Index{batch_size} * passes);
  if (batch_size > 0 && passes > 1) set("iter_size", "solver.micro_batch_size", batch_size);
  set("max_iter", "solver.steps", solver.max_iter());

  if (solver.weight_decay() != 0) set("weight_decay", "solver.weight_decay", solver.weight_decay());
  const std::string& norm = solver.regularization_type();
  place.at("regularization_type")
      .expect(norm == "L1" || norm == "L2", "'regularization_type' must be L1 or L2");
  if (norm == "L1") set("regularization_type", "solver.regularization", "l1");
  place.at("clip_gradients")
      .expect(solver.clip_gradients() != 0,
              "'clip_gradients: 0' would leave no gradient; remove it");
  // Caffe clips the sum over the passes, and Lockstep their mean.
  const auto limit = static_cast<float>(as_typed(solver.clip_gradients()) / passes);
  if (limit > 0) set("clip_gradients", "solver.clip_norm", limit);
  convert_schedule(solver, set);

  if (solver.random_seed() >= 0) set("random_seed", "run.seed", solver.random_seed());
  if (solver.display() > 0) set("display", "run.log_every", solver.display());
  if (solver.snapshot() > 0) set("snapshot", "run.checkpoint_every", solver.snapshot());
  if (solver.test_interval() > 0 && config.find("data")->find("test") != nullptr) {
    set("test_interval", "run.eval_every", solver.test_interval());
  }
}

}  // namespace lockstep::caffe
