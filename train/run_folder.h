#pragma once

#include <cstdint>
#include <future>
#include <optional>

#include "cluster/outcome.h"
#include "core/console.h"
#include "train/best_model.h"
#include "train/checkpoint.h"

namespace lockstep {

/// The folder of one run, which rank 0 alone touches.
class RunFolder {
 public:
  /// Creates and locks it.
  RunFolder(const Config& config, Console& console);

  /// The newest sound checkpoint, if there is one. Throws if the folder holds a different run.
  std::optional<Checkpoint> find_resume_point(std::uint64_t dataset, Index total_steps);
  /// Claims the folder for the job, writes the config, and makes sure that a checkpoint will fit.
  void begin(const Outcome& start, std::size_t checkpoint_bytes);
  void save(Checkpoint checkpoint);
  void save(const Path& path, const Safetensors& file) const;
  void settle(Outcome::State state, Index step);

  Path model_path() const { return path_ / "model.safetensors"; }
  Path best_path() const { return best_model_path(path_); }
  Path metrics_path() const { return path_ / "metrics.jsonl"; }

 private:
  Path config_path() const { return path_ / "config.yaml"; }
  Path checkpoints() const { return path_ / "checkpoints"; }

  std::optional<Checkpoint> newest_sound_checkpoint();
  void check_unsaved_results() const;
  void finish_pruning();
  void compare(const Config& earlier, bool may_change_length) const;
  void name_other_changes(const Outcome& start) const;
  [[noreturn]] void refuse(const std::string& reason) const;

  const Config& config_;
  Console& console_;
  Path path_;
  Descriptor lock_;
  std::unique_ptr<Claim> claim_;
  std::vector<Path> damaged_;
  std::future<void> pruning_;
};

}  // namespace lockstep
