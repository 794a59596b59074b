#include "train/recorder.h"

#include <algorithm>
#include <utility>

#include "core/hash.h"
#include "train/best_model.h"
#include "train/choices.h"
#include "train/starting_weights.h"

namespace lockstep {
namespace {

/// Higher is better.
double merit(const Evaluation& evaluation, RunConfig::Measure measure) {
  if (!std::isfinite(evaluation.loss)) return -HUGE_VAL;
  // Without classes there is only the loss.
  if (measure == RunConfig::Measure::loss || std::isnan(evaluation.top1)) return -evaluation.loss;
  return measure == RunConfig::Measure::top1 ? evaluation.top1 : evaluation.top5;
}

/// The earliest of equals.
auto best_of(const std::vector<Evaluation>& all, RunConfig::Measure measure) {
  return std::ranges::max_element(all, {},
                                  [=](const Evaluation& any) { return merit(any, measure); });
}

}  // namespace

Recorder::Recorder(const Config& config, const Datasets& datasets, const Sampler& sampler,
                   const TrainingPlan& plan, const Device& device, World& world, Console& console)
    : run_(config.run), sampler_(sampler), world_(world) {
  checkpoint_.model = {config.model, config.data.preprocessing, {}, {}};
  checkpoint_.solver.state = first_solver_state(run_.device.precision);
  checkpoint_.recipe = config.recipe();
  world.on_first_rank([&] {
    if (datasets.train) {
      checkpoint_.model.class_names = datasets.train->info().class_names;
      checkpoint_.dataset = datasets.train->fingerprint();
    }
    try {
      open_folder(config, 1 + plan.solver.arenas.size(), device, console);
      save_choices(choices_path(config.run.dir), plan.choices);
    } catch (const std::exception& error) {
      // Nothing has run yet, so a folder that cannot be used is a mistake in the config.
      throw InputError("{}", error.what());
    }
  });
  world.broadcast(bytes_in(checkpoint_.step));
  world.broadcast(bytes_in(began_evaluated_));
  agree_on_patience();
}

void Recorder::open_folder(const Config& config, std::size_t arenas, const Device& device,
                           Console& console) {
  folder_ = std::make_unique<RunFolder>(config, console);
  const Index steps = config.solver.total_steps(sampler_.steps_per_epoch());
  if (auto found = folder_->find_resume_point(checkpoint_.dataset, steps)) {
    checkpoint_.step = found->step;
    checkpoint_.model.weights = std::move(found->model.weights);
    checkpoint_.solver = std::move(found->solver);
    console.note("{} step {} of {}", found->step < steps ? "Resuming from" : "Already finished, at",
                 found->step, config.run.dir);
  } else {
    checkpoint_.model.weights = starting_weights(config, console);
  }
  folder_->begin(
      {.step = checkpoint_.step, .ranks = world_.size(), .device = device.backend->description()},
      arenas * sizeof(float) * config.model.graph.arena_size());
  metrics_ = std::make_unique<MetricsLog>(folder_->metrics_path(), checkpoint_.step);
  if (keeps_best()) kept_ = best_evaluation(run_.dir);
  if (kept_ && kept_->step > checkpoint_.step) kept_.reset();
  began_evaluated_ =
      !metrics_->evaluations().empty() && metrics_->evaluations().back().step == checkpoint_.step;
}

void Recorder::restore(Replica& replica) {
  replica.load(std::exchange(checkpoint_.model.weights, {}), std::exchange(checkpoint_.solver, {}),
               world_);
}

Model Recorder::model_of(Replica& replica) const {
  Model model = checkpoint_.model;
  model.weights = replica.model();
  return model;
}

void Recorder::save_checkpoint(Replica& replica, Index step) {
  if (step == saved_step()) return;
  wait_until_saved();
  Checkpoint checkpoint = checkpoint_;
  checkpoint.model.weights = replica.model();
  world_.expect_same(std::to_string(hash_of(checkpoint.model.weights)),
                     fmt::format("its weights at step {}; suspect the hardware", step),
                     ExitStatus::failure);
  bool finite = true;
  world_.on_first_rank([&] {
    checkpoint.solver = replica.solver();
    finite = all_finite(checkpoint.model.weights) &&
             std::ranges::all_of(checkpoint.solver.arenas,
                                 [](const auto& named) { return all_finite(named.second); });
    if (!finite) return;
    const Shard next = sampler_.first_shard(step);
    checkpoint.step = step;
    checkpoint.epoch = next.epoch;
    checkpoint.offset = next.offset;
    writing_ = std::async(std::launch::async, [this, copy = std::move(checkpoint)]() mutable {
      // The log first, or a crash could leave it with a gap before the step that resumes.
      metrics_->sync();
      folder_->save(std::move(copy));
    });
  });
  world_.broadcast(bytes_in(finite));
  if (!finite) diverge("the solver's state", step);
  checkpoint_.step = step;
}

bool Recorder::write_ended() const {
  return writing_.valid() &&
         writing_.wait_for(std::chrono::seconds(0)) == std::future_status::ready;
}

void Recorder::wait_until_saved() {
  world_.on_first_rank([this] {
    if (writing_.valid()) writing_.get();
  });
}

void Recorder::settle(Outcome::State state, Index step) {
  wait_until_saved();
  world_.on_first_rank([&] {
    metrics_->sync();
    folder_->settle(state, step);
  });
}

void Recorder::diverge(std::string_view what, Index step) {
  settle(Outcome::State::diverged, step);
  throw SharedError(
      ExitStatus::failure,
      fmt::format("training diverged: {} stopped being finite by step {}; try a lower solver.lr{}",
                  what, step,
                  saved_step() > 0 ? fmt::format(" (step {} is saved)", saved_step()) : ""));
}

void Recorder::save_model(Replica& replica) {
  wait_until_saved();
  world_.on_first_rank(
      [&] { folder_->save(folder_->model_path(), pack_model(model_of(replica))); });
}

void Recorder::add_evaluation(Replica& replica, Index step, const Tally& tally) {
  world_.on_first_rank([&] {
    const std::vector<Evaluation>& earlier = metrics_->evaluations();
    double record =
        earlier.empty() ? -HUGE_VAL : merit(*best_of(earlier, run_.monitor), run_.monitor);
    if (kept_) record = std::max(record, merit(*kept_, run_.monitor));
    // Before the log, so that a crash between the two cannot leave it naming a model that is lost.
    if (keeps_best() && merit(Evaluation::of(step, tally), run_.monitor) > record) {
      Safetensors file = pack_model(model_of(replica));
      mark_as_best(file, Evaluation::of(step, tally));
      folder_->save(folder_->best_path(), file);
    }
    metrics_->add_evaluation(step, tally);
  });
  agree_on_patience();
}

void Recorder::agree_on_patience() {
  if (metrics_ && run_.patience > 0) {
    const std::vector<Evaluation>& all = metrics_->evaluations();
    out_of_patience_ = all.end() - best_of(all, run_.monitor) > run_.patience;
  }
  world_.broadcast(bytes_in(out_of_patience_));
}

void Recorder::report_best(Console& console) const {
  if (!metrics_ || !keeps_best()) return;
  // From the file, since run.monitor may have changed since it was written.
  const std::optional<Evaluation> kept = best_evaluation(run_.dir);
  for (const Evaluation& best : metrics_->evaluations()) {
    if (!kept || best.step != kept->step) continue;
    console.result("Best: {}, from step {}, with loss {:.4f}{}", folder_->best_path().string(),
                   best.step, best.loss,
                   std::isnan(best.top1) ? "" : fmt::format(", top-1 {:.2f}%", 100 * best.top1));
  }
}

}  // namespace lockstep
