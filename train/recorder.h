#pragma once

#include <cstdint>
#include <future>
#include <memory>

#include "train/datasets.h"
#include "train/metrics_log.h"
#include "train/replica.h"
#include "train/run_folder.h"

namespace lockstep {

/// Stands between the ranks and the run folder, which only rank 0 sees. Every rank makes every
/// call.
class Recorder {
 public:
  /// Opens the folder, and finds where the run starts: at a checkpoint, or at step 0.
  Recorder(const Config& config, const Datasets& datasets, const Sampler& sampler,
           const TrainingPlan& plan, const Device& device, World& world, Console& console);

  /// The step of the latest checkpoint, which may still be on its way to the disk.
  Index saved_step() const { return checkpoint_.step; }
  /// Whether run.patience evaluations have passed since the best.
  bool out_of_patience() const { return out_of_patience_; }

  /// Gives every replica the starting state.
  void restore(Replica& replica);
  /// Copies the state, which a thread then writes. Does nothing if the step is already saved.
  void save_checkpoint(Replica& replica, Index step);
  /// Whether `wait_until_saved` is due, and would not wait. Only rank 0 knows.
  bool write_ended() const;
  /// Throws if the checkpoint under way could not be written.
  void wait_until_saved();
  /// Records how the job ends, once all that it saves is on disk.
  void settle(Outcome::State state, Index step);
  /// Ends a job in which `what` is no longer finite.
  [[noreturn]] void diverge(std::string_view what, Index step);
  void save_model(Replica& replica);
  /// Logs an evaluation of the replica as it is, and keeps its model if that is the best so far.
  void add_evaluation(Replica& replica, Index step, const Tally& tally);
  /// Whether the log had an evaluation of the step at which the job began.
  bool began_evaluated() const { return began_evaluated_; }
  /// Prints which evaluation was best, if its model is kept.
  void report_best(Console& console) const;

  /// Null except on rank 0.
  MetricsLog* metrics() { return metrics_.get(); }

 private:
  void open_folder(const Config& config, std::size_t arenas, const Device& device,
                   Console& console);
  Model model_of(Replica& replica) const;
  bool keeps_best() const { return run_.keep_best && run_.eval_every.amount > 0; }
  void agree_on_patience();

  const RunConfig& run_;
  Sampler sampler_;
  World& world_;
  Checkpoint checkpoint_;  ///< It holds arenas only until they are restored.
  std::unique_ptr<RunFolder> folder_;
  std::unique_ptr<MetricsLog> metrics_;
  bool out_of_patience_ = false;
  bool began_evaluated_ = false;
  std::optional<Evaluation> kept_;  ///< Of the best model that the job found in the folder.
  std::future<void> writing_;       ///< Last, since it waits for a thread that uses the others.
};

}  // namespace lockstep
