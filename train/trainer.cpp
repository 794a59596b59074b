#include "train/trainer.h"

#include <array>
#include <cmath>
#include <optional>

#include "comm/watchdog.h"
#include "core/text.h"
#include "train/evaluator.h"
#include "train/progress.h"
#include "train/recorder.h"
#include "train/stop_signals.h"

namespace lockstep {
namespace {

class Trainer {
 public:
  Trainer(const Config& config, const Datasets& datasets, World& world, Console& console)
      : config_(config),
        datasets_(datasets),
        world_(world),
        console_(console),
        sampler_(training_sampler(config, datasets.train.get(), world)),
        steps_(config.solver.total_steps(sampler_.steps_per_epoch())),
        device_(open_device(config.run.device, true, world, console)),
        recorder_(config, datasets, sampler_, world, console),
        replica_(build_training(config, sampler_.capacity(), datasets.type(), device_.reduces()),
                 *device_.backend),
        evaluator_(make_evaluator()),
        step_(recorder_.saved_step()),
        watchdog_(world, config.run.stall_timeout),
        progress_(console, {step_, steps_}) {}

  ExitStatus run() {
    recorder_.restore(replica_);
    if (step_ < steps_) {
      const Index first = step_;
      announce();
      run_steps();
      console_.note("Trained {} in {}", counted(step_ - first, "step"),
                    format_duration(progress_.seconds()));
    }
    // Saved before the evaluation, so that nothing it meets can cost any training.
    save();
    if (step_ < steps_) {
      console_.note("Stopped on request at step {}; the same command continues", step_);
      return ExitStatus::stopped;
    }
    recorder_.save_model();
    if (const auto tally = evaluate()) console_.result("Test: {}", to_string(*tally));
    console_.result("Model: {}", (Path(config_.run.dir) / "model.safetensors").string());
    return ExitStatus::done;
  }

 private:
  std::unique_ptr<Evaluator> make_evaluator() {
    if (!datasets_.test) return nullptr;
    const Evaluator::Options options{sampler_.capacity(), device_.workers(config_.data.workers),
                                     replica_.weights_address()};
    return std::make_unique<Evaluator>(config_.model.graph, config_.data.normalize, *datasets_.test,
                                       options, *device_.backend, world_);
  }

  void announce() {
    const int batch = sampler_.shard(0).global_rows;
    const int most = sampler_.capacity();
    const std::string fewer = batch % world_.size() == 0 ? "" : fmt::format("{} or ", most - 1);
    console_.note("Training {} on {} for {} (epochs: {:.4g}), batch {} ({}{} per rank)",
                  counted(config_.model.graph.parameter_count(), "parameter"),
                  counted(sampler_.samples, "sample"), counted(steps_, "step"),
                  static_cast<double>(steps_) / static_cast<double>(sampler_.steps_per_epoch()),
                  batch, fewer, most);
  }

  void run_steps() {
    catch_stop_signals();
    const Feed::Source source{*datasets_.train, label_limit(config_.model.graph), sampler_,
                              device_.workers(config_.data.workers)};
    feed_ = std::make_unique<Feed>(*device_.backend, replica_.executor(), replica_.network(),
                                   source, Range{step_, steps_});
    try {
      while (feed_->submitted() < steps_ && !stop_agreed_) advance();
      drain();
    } catch (const SharedError& error) {
      // A bad record ends the run, but the steps before it are good.
      if (error.status() != ExitStatus::bad_input) throw;
      drain();
      save();
      throw;
    }
  }

  /// Queues one step. A GPU then has two, and the host waits for the older.
  void advance() {
    world_.together([this] { feed_->fetch(); });
    feed_->submit(learning_rate(feed_->submitted()));
    if (feed_->full()) finish_step();

    const Index step = feed_->submitted();
    const bool evaluates = evaluator_ && step < steps_ && due(config_.run.eval_every, step);
    if (evaluates) {
      drain();
      if (const auto tally = evaluate()) console_.note("step {}  test {}", step, to_string(*tally));
    }
    if (save_agreed_ || due(config_.run.checkpoint_every, step)) {
      drain();
      save();
    }
  }

  void drain() {
    while (step_ < feed_->submitted()) finish_step();
  }

  /// Takes a step's result. The one exchange also carries all that the ranks must decide together.
  void finish_step() {
    Tally tally;
    feed_->collect(tally);
    const Period& saves = config_.run.checkpoint_every;
    const bool save_wanted =
        saves.unit == Period::Unit::seconds && since_saved_.seconds() >= saves.amount;
    std::array sums{tally.total_loss(), stop_requested() ? 1.0 : 0.0, save_wanted ? 1.0 : 0.0};
    world_.sum(sums);
    stop_agreed_ |= sums[1] > 0;
    save_agreed_ |= sums[2] > 0;

    const int samples = sampler_.shard(step_).global_rows;
    const double loss = sums[0] / samples;
    watchdog_.beat(++step_);
    if (!std::isfinite(loss)) {
      throw SharedError(ExitStatus::failure, divergence("the loss", step_, recorder_.saved_step()));
    }
    progress_.add_step(step_, samples, loss);
    if (recorder_.metrics() != nullptr && (step_ == steps_ || due(config_.run.log_every, step_))) {
      const double rate = learning_rate(step_ - 1);
      recorder_.metrics()->add_step(step_, loss, rate, progress_.log(step_, loss, rate));
    }
  }

  std::optional<Tally> evaluate() {
    if (!evaluator_) return std::nullopt;
    const Stopwatch watch;
    const Tally tally = evaluator_->run([this](double share) {
      watchdog_.beat(step_);
      progress_.evaluating(share);
    });
    if (recorder_.metrics() != nullptr) recorder_.metrics()->add_evaluation(step_, tally);
    progress_.discount(watch.seconds());
    return tally;
  }

  void save() {
    recorder_.save_checkpoint(replica_, step_);
    watchdog_.beat(step_);
    since_saved_.restart();
    save_agreed_ = false;
  }

  bool due(const Period& period, Index step) const {
    return period.ends_at(step, sampler_.steps_per_epoch());
  }

  double learning_rate(Index step) const {
    const SolverConfig& solver = config_.solver;
    return solver.schedule.rate(solver.lr, step, steps_, sampler_.steps_per_epoch());
  }

  const Config& config_;
  const Datasets& datasets_;
  World& world_;
  Console& console_;
  Sampler sampler_;
  Index steps_;
  Device device_;
  Recorder recorder_;
  Replica replica_;
  std::unique_ptr<Evaluator> evaluator_;
  std::unique_ptr<Feed> feed_;
  Index step_;  ///< How many are finished.
  Watchdog watchdog_;
  Progress progress_;
  Stopwatch since_saved_;
  bool stop_agreed_ = false;
  bool save_agreed_ = false;
};

}  // namespace

ExitStatus train(Config config, World& world, Console& console) {
  const bool has_steps = config.solver.total_steps(1) > 0;
  if (has_steps && config.model.graph.arena_size() == 0) {
    throw SharedError(ExitStatus::bad_input, "model: no layer has weights to train");
  }
  const Datasets datasets = open_datasets(config, has_steps, world, console);
  Trainer trainer(config, datasets, world, console);
  try {
    return trainer.run();
  } catch (const SharedError&) {
    throw;
  } catch (const std::exception& error) {
    // Before any destructor, which could wait for ever on a collective that is under way.
    world.abort(error);
  }
}

}  // namespace lockstep
