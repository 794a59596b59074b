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
  Recorder(const Config& config, const Datasets& datasets, const Sampler& sampler, World& world,
           Console& console);

  /// The step that is safely on disk.
  Index saved_step() const { return checkpoint_.step; }

  /// Gives every replica the starting state.
  void restore(Replica& replica);
  /// Does nothing if the step is already saved.
  void save_checkpoint(Replica& replica, Index step);
  /// Writes the weights of the saved step as the final model.
  void save_model();

  /// Null except on rank 0.
  MetricsLog* metrics() { return metrics_.get(); }

 private:
  void open_folder(const Config& config, Console& console);

  Sampler sampler_;
  World& world_;
  Checkpoint checkpoint_;
  std::unique_ptr<RunFolder> folder_;
  std::unique_ptr<MetricsLog> metrics_;
};

/// The message for a loss or weights that are no longer finite.
std::string divergence(std::string_view what, Index step, Index saved_step);

}  // namespace lockstep
