#include "train/recorder.h"

#include <utility>

#include "core/hash.h"
#include "train/starting_weights.h"

namespace lockstep {

Recorder::Recorder(const Config& config, const Datasets& datasets, const Sampler& sampler,
                   World& world, Console& console)
    : sampler_(sampler), world_(world) {
  const Index size = config.model.graph.arena_size();
  checkpoint_.model = {config.model, config.data.normalize, {}, Arena(size)};
  checkpoint_.velocity = Arena(size);
  checkpoint_.recipe = config.recipe();
  world.on_first_rank([&] {
    if (datasets.train) {
      checkpoint_.model.class_names = datasets.train->info().class_names;
      checkpoint_.dataset = datasets.train->fingerprint();
    }
    try {
      open_folder(config, console);
    } catch (const std::exception& error) {
      // Nothing has run yet, so a folder that cannot be used is a mistake in the config.
      throw InputError("{}", error.what());
    }
  });
  world.broadcast(std::as_writable_bytes(std::span(&checkpoint_.step, 1)));
}

void Recorder::open_folder(const Config& config, Console& console) {
  folder_ = std::make_unique<RunFolder>(config, console);
  const Index steps = config.solver.total_steps(sampler_.steps_per_epoch());
  if (auto found = folder_->find_resume_point(checkpoint_.dataset, steps)) {
    checkpoint_.step = found->step;
    checkpoint_.model.weights = std::move(found->model.weights);
    checkpoint_.velocity = std::move(found->velocity);
    console.note("{} step {} of {}", found->step < steps ? "Resuming from" : "Already finished, at",
                 found->step, config.run.dir);
  } else {
    checkpoint_.model.weights = starting_weights(config, console);
  }
  folder_->begin();
  metrics_ = std::make_unique<MetricsLog>(folder_->metrics_path(), checkpoint_.step);
}

void Recorder::restore(Replica& replica) {
  world_.broadcast(std::as_writable_bytes(std::span(checkpoint_.model.weights)));
  world_.broadcast(std::as_writable_bytes(std::span(checkpoint_.velocity)));
  replica.load(checkpoint_.model.weights, checkpoint_.velocity);
}

void Recorder::save_checkpoint(Replica& replica, Index step) {
  if (step == saved_step()) return;
  checkpoint_.model.weights = replica.weights();
  world_.expect_same(std::to_string(hash_of(checkpoint_.model.weights)),
                     fmt::format("their weights at step {}; suspect the hardware", step),
                     ExitStatus::failure);
  const Index last_good = std::exchange(checkpoint_.step, step);
  world_.on_first_rank([&] {
    checkpoint_.velocity = replica.velocity();
    if (!all_finite(checkpoint_.model.weights) || !all_finite(checkpoint_.velocity)) {
      throw Failure("{}", divergence("the weights", step, last_good));
    }
    const Shard next = sampler_.shard(step);
    checkpoint_.epoch = next.epoch;
    checkpoint_.offset = next.offset;
    // The log first, or a crash could leave it with a gap before the step that resumes.
    metrics_->sync();
    folder_->save(checkpoint_);
  });
}

void Recorder::save_model() {
  world_.on_first_rank([&] { folder_->save(checkpoint_.model); });
}

std::string divergence(std::string_view what, Index step, Index saved_step) {
  return fmt::format(
      "training diverged: {} stopped being finite by step {}; try a lower solver.lr{}", what, step,
      saved_step > 0 ? fmt::format(" (step {} is saved)", saved_step) : "");
}

}  // namespace lockstep
