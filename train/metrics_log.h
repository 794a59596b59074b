#pragma once

#include <string>

#include "core/files.h"
#include "train/tally.h"

namespace lockstep {

/// metrics.jsonl
class MetricsLog {
 public:
  /// Drops the lines past `step`, which a resumed run is about to write again.
  MetricsLog(Path path, Index step);

  void add_step(Index step, double loss, double learning_rate, double samples_per_second);
  /// Does nothing if the log already has an evaluation of this step.
  void add_evaluation(Index step, const Tally& tally);
  void sync() const { sync_to_disk(path_); }

 private:
  Path path_;
  Descriptor file_;
  Index last_evaluated_ = -1;
};

}  // namespace lockstep
