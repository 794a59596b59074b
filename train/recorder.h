#pragma once

#include <cstdint>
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
           const SolverViews& solver, World& world, Console& console);

  /// The step that is safely on disk.
  Index saved_step() const { return checkpoint_.step; }
  /// Whether run.patience evaluations have passed since the best.
  bool out_of_patience() const { return out_of_patience_; }

  /// Gives every replica the starting state.
  void restore(Replica& replica);
  /// Does nothing if the step is already saved.
  void save_checkpoint(Replica& replica, Index step);
  void save_model(Replica& replica);
  /// Logs an evaluation of the replica as it is, and keeps its model if that is the best so far.
  void add_evaluation(Replica& replica, Index step, const Tally& tally);
  /// Prints which evaluation was best, if its model is kept.
  void report_best(Console& console) const;

  /// Null except on rank 0.
  MetricsLog* metrics() { return metrics_.get(); }

 private:
  void open_folder(const Config& config, std::size_t arenas, Console& console);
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
};

/// The message for a loss or weights that are no longer finite.
std::string divergence(std::string_view what, Index step, Index saved_step);

}  // namespace lockstep
