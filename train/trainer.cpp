#include "train/trainer.h"

#include <malloc.h>

#include <array>
#include <cmath>
#include <csignal>
#include <optional>

#include "comm/watchdog.h"
#include "core/meter.h"
#include "core/stop_signals.h"
#include "core/text.h"
#include "data/shelf.h"
#include "train/inference.h"
#include "train/progress.h"
#include "train/recorder.h"
#include "train/report/details.h"

namespace lockstep {
namespace {

/// Leaves an evaluation, on every rank at the same batch.
struct Stop {};

/// Each checkpoint takes copies of the model. The heap would hand those back to the kernel, and
/// fault them in again for the next. These are the limits that glibc itself may grow to.
void keep_freed_memory() {
  mallopt(M_MMAP_THRESHOLD, 32 << 20);
  mallopt(M_TRIM_THRESHOLD, 64 << 20);
}

class Trainer {
 public:
  Trainer(const Config& config, const Datasets& datasets, Watchdog& watchdog, World& world,
          Console& console)
      : config_(config),
        watchdog_(watchdog),
        datasets_(datasets),
        world_(world),
        console_(console),
        sampler_(training_sampler(config, datasets.train.get(), world)),
        steps_(config.solver.total_steps(sampler_.steps_per_epoch())),
        device_(open_device(config.run.device, true, world, console)),
        supply_(choose_supply(datasets, device_, world)),
        plan_(plan_training(config, sampler_, supply_, device_.reduces(), device_, world)),
        recorder_(config, datasets, sampler_, plan_, device_, world, console),
        replica_(std::move(plan_), *device_.backend),
        evaluator_(make_evaluator()),
        step_(recorder_.saved_step()),
        progress_(console, {step_, steps_}),
        details_(config.run.dir, step_, world) {}

  ExitStatus run() {
    if (world_.size() > 1) console_.note("Placement:\n{}", device_.placement);
    recorder_.restore(replica_);
    // A stop may have cut it short.
    if (step_ > 0 && !recorder_.began_evaluated()) evaluate_if_due(step_);
    if (unfinished() && !stop_agreed_) {
      const Index first = step_;
      announce();
      run_steps();
      console_.note("Trained {} in {}, {:.0f}% of it waiting for data",
                    counted(step_ - first, "step"), format_duration(progress_.seconds()),
                    100 * progress_.data_wait());
    }
    // Saved before the evaluation, so that nothing it meets can cost any training.
    save();
    if (unfinished()) return stop();
    if (step_ < steps_) {
      console_.note("Stopped early at step {}: no new best in {}", step_,
                    counted(config_.run.patience, "evaluation"));
    }
    recorder_.save_model(replica_);
    if (evaluator_) {
      const std::optional<Tally> tally = evaluate();
      if (!tally) return stop();
      console_.result("Test: {}", to_string(*tally));
    }
    settle(Outcome::State::done);
    recorder_.report_best(console_);
    console_.result("Model: {}", (Path(config_.run.dir) / "model.safetensors").string());
    return ExitStatus::done;
  }

 private:
  void turn_to(Activity activity) {
    watchdog_.beat(activity, step_);
    details_.turn_to(activity);
  }

  void settle(Outcome::State state) {
    recorder_.settle(state, step_);
    details_.write(step_);
  }

  ExitStatus stop() {
    settle(Outcome::State::stopped);
    console_.note("Stopped on request at step {}; the same command continues", step_);
    return ExitStatus::stopped;
  }

  bool unfinished() const { return step_ < steps_ && !recorder_.out_of_patience(); }

  /// In fp32 whatever the training's precision, so that it gives what `lockstep eval` does.
  std::unique_ptr<Inference> make_evaluator() {
    if (!datasets_.test) return nullptr;
    const Inference::Options options{Goal::scores, sampler_.capacity(),
                                     device_.workers(config_.data.workers), Precision::fp32,
                                     &replica_};
    return std::make_unique<Inference>(config_.model.graph,
                                       config_.data.preprocessing.normalization, *datasets_.test,
                                       datasets_.testing, options, device_, world_);
  }

  void announce() {
    const int batch = sampler_.shard(0).global_rows;
    const int most = sampler_.capacity();
    const int passes = sampler_.passes();
    const Graph& graph = config_.model.graph;
    const Index frozen = graph.parameter_count() - graph.parameter_count(false);
    console_.note(
        "Training {}{} on {} for {} (epochs: {:.4g}), batch {} ({}{} per rank{})",
        counted(graph.parameter_count(false), "parameter"),
        frozen > 0 ? fmt::format(" ({} more are frozen)", with_commas(frozen)) : "",
        counted(sampler_.samples, "sample"), counted(steps_, "step"),
        static_cast<double>(steps_) / static_cast<double>(sampler_.steps_per_epoch()), batch,
        batch % (Index{world_.size()} * passes) == 0 ? "" : fmt::format("{} or ", most - 1), most,
        passes > 1 ? fmt::format(" in each of {} passes", passes) : "");
  }

  void run_steps() {
    details_.turn_to(Activity::reading);
    job_ = std::make_unique<Loader::Job>(Loader::Job{*datasets_.train, datasets_.training, sampler_,
                                                     device_.workers(config_.data.workers)});
    if (supply_.shelf) stock(*supply_.shelf);
    // A run of "endless" length must leave the loader room to count.
    const auto in_passes = [&](Index steps) {
      return std::min(steps, INT64_MAX / 1024 / sampler_.passes()) * sampler_.passes();
    };
    feed_ = std::make_unique<Feed>(*device_.backend, replica_.executor(), replica_.network(), *job_,
                                   Range{in_passes(step_), in_passes(steps_)});
    try {
      for (Index step = step_; step < steps_ && !stop_agreed_ && !recorder_.out_of_patience();
           ++step) {
        submit_step(step);
        between_steps(step + 1);
      }
      drain();
    } catch (const SharedError& error) {
      // A bad record ends the run, but the steps before it are good.
      if (error.status() != ExitStatus::bad_input) throw;
      drain();
      save();
      recorder_.wait_until_saved();
      throw;
    }
  }

  void stock(const Shelf& shelf) {
    console_.note("{} stays on the device ({})", datasets_.train->name(),
                  format_bytes(shelf.bytes));
    job_->shelf = &shelf;
    // A row is then a few numbers, so more threads would only get in each other's way.
    job_->workers = std::min(job_->workers, 1);
    world_.together([&] {
      fill_shelf(*datasets_.train, [&](std::size_t offset, std::span<const std::byte> bytes) {
        replica_.executor().write(replica_.network().shelf.slice(offset, bytes.size()),
                                  bytes.data());
      });
    });
  }

  /// A GPU has two passes queued, and the host waits for the older.
  void submit_step(Index step) {
    for (int pass = 0; pass < sampler_.passes(); ++pass) {
      turn_to(Activity::reading);
      world_.together([this] {
        const Stopwatch watch;
        feed_->fetch();
        seconds_waited_ += watch.seconds();
      });
      turn_to(Activity::computing);
      feed_->submit(learning_rate(step));
      if (feed_->full()) finish_pass();
    }
  }

  void evaluate_if_due(Index step) {
    if (!evaluator_ || step >= steps_ || !due(config_.run.eval_every, step)) return;
    drain();
    if (const auto tally = evaluate()) console_.note("step {}  test {}", step, to_string(*tally));
  }

  void between_steps(Index step) {
    evaluate_if_due(step);
    if (save_agreed_ || due(config_.run.checkpoint_every, step)) {
      drain();
      save();
    }
  }

  void drain() {
    while (feed_ && feed_->in_flight() > 0) finish_pass();
  }

  void finish_pass() {
    const PassResults results = feed_->collect();
    for (const Score& score : results.scores()) step_loss_ += score.loss;
    if (results.shard.pass + 1 == sampler_.passes()) finish_step(results);
    turn_to(Activity::computing);
  }

  /// The one exchange also carries all that the ranks must decide together.
  void finish_step(const PassResults& results) {
    const Period& saves = config_.run.checkpoint_every;
    const bool save_wanted =
        saves.unit == Period::Unit::seconds && since_saved_.seconds() >= saves.amount;
    std::array sums{std::exchange(step_loss_, 0),        std::exchange(seconds_waited_, 0),
                    stop_requested() ? 1.0 : 0.0,        save_wanted ? 1.0 : 0.0,
                    recorder_.write_ended() ? 1.0 : 0.0, results.solver->diverged ? 1.0 : 0.0};
    world_.sum(sums);
    const auto [total_loss, total_wait, stops, saves_wanted, written, diverged] = sums;
    if (written > 0) recorder_.wait_until_saved();
    stop_agreed_ |= stops > 0;
    save_agreed_ |= saves_wanted > 0;

    const int samples = results.shard.global_rows;
    const double loss = total_loss / samples;
    ++step_;
    if (!std::isfinite(loss) || diverged > 0) {
      turn_to(Activity::saving);
      details_.write(step_);
      recorder_.diverge(std::isfinite(loss) ? "the gradients or the weights" : "the loss", step_);
    }

    progress_.add_step(step_, samples, loss, total_wait / world_.size());
    if (recorder_.metrics() != nullptr && (step_ == steps_ || due(config_.run.log_every, step_))) {
      StepReport report{step_, loss, learning_rate(step_ - 1), *results.solver};
      progress_.log(report);
      recorder_.metrics()->add_step(report);
    }
  }

  /// Gives nothing if a stop is asked for, which cannot wait for a large test set.
  std::optional<Tally> evaluate() {
    const Stopwatch watch;
    Meter meter(console_, datasets_.test->size(), "evaluated");
    Tally tally;
    turn_to(Activity::evaluating);
    try {
      tally = evaluator_->score([&](Index done) {
        turn_to(Activity::evaluating);
        meter.show(done);
        if (!world_.all(!stop_requested())) throw Stop();
      });
    } catch (const Stop&) {
      stop_agreed_ = true;
      return std::nullopt;
    }
    turn_to(Activity::saving);
    recorder_.add_evaluation(replica_, step_, tally);
    const Dataset& named = datasets_.train ? *datasets_.train : *datasets_.test;
    details_.set_confusions(step_, tally, named.info().class_names);
    details_.write_if_stale(step_);
    progress_.discount(watch.seconds());
    return tally;
  }

  void save() {
    turn_to(Activity::saving);
    recorder_.save_checkpoint(replica_, step_);
    details_.write_if_stale(step_);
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
  Watchdog& watchdog_;
  const Datasets& datasets_;
  World& world_;
  Console& console_;
  Sampler sampler_;
  Index steps_;
  Device device_;
  Supply supply_;
  TrainingPlan plan_;  ///< Made before the run folder is touched, and then handed to the replica.
  Recorder recorder_;
  Replica replica_;
  std::unique_ptr<Inference> evaluator_;
  std::unique_ptr<Loader::Job> job_;
  std::unique_ptr<Feed> feed_;
  Index step_;  ///< How many are finished.

  Progress progress_;
  DetailsLog details_;
  Stopwatch since_saved_;
  double step_loss_ = 0;
  double seconds_waited_ = 0;
  bool stop_agreed_ = false;
  bool save_agreed_ = false;
};

}  // namespace

ExitStatus train(Config config, World& world, Console& console) {
  const bool has_steps = config.solver.total_steps(1) > 0;
  if (has_steps && config.model.graph.parameter_count(false) == 0) {
    throw SharedError(ExitStatus::bad_input, "model: no layer has weights to train");
  }
  keep_freed_memory();
  catch_stop_signals({SIGUSR1, SIGTERM});
  catch_interrupts(false);
  Watchdog watchdog(world, config.run.stall_timeout);
  ExitStatus status = ExitStatus::done;
  world.or_abort([&] {
    const Datasets datasets = open_datasets(config, has_steps, world, console);
    Trainer trainer(config, datasets, watchdog, world, console);
    world.or_abort([&] { status = trainer.run(); });
  });
  return status;
}

}  // namespace lockstep
