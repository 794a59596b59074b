#pragma once

#include <atomic>
#include <functional>
#include <optional>
#include <vector>

#include "core/files.h"
#include "formats/tensorboard/event_log.h"
#include "runtime/math/solver.h"
#include "train/tally.h"

namespace lockstep {

struct StepReport {
  Index step = 0;
  double loss = 0;
  double learning_rate = 0;
  SolverState solver{};
  double samples_per_second = 0;
  double data_wait = 0;  ///< The share of the time that the ranks spent waiting for batches.
};

struct Evaluation {
  Index step;
  double loss, top1, top5;

  static Evaluation of(Index step, const Tally& tally) {
    return {step, tally.loss(), tally.top1(), tally.top5()};
  }
};

/// A line of metrics.jsonl.
struct LogEntry {
  std::string text;
  Index step = 0;
  bool test = false;
  std::vector<std::pair<std::string, double>> numbers{};  ///< NaN for any that was not finite.

  std::optional<double> find(std::string_view key) const;
  double number(std::string_view key) const { return find(key).value_or(NAN); }
  Evaluation evaluation() const { return {step, number("loss"), number("top1"), number("top5")}; }
};

/// Returns how many lines it passed over as bad, not counting an unfinished last one.
Index read_log(const Path& path, const std::function<void(const LogEntry&)>& visit);

/// metrics.jsonl, and its copy for TensorBoard.
class MetricsLog {
 public:
  /// Drops the lines past `step`, which a resumed run is about to write again.
  MetricsLog(Path path, Index step);

  /// Those in the file, oldest first.
  const std::vector<Evaluation>& evaluations() const { return evaluations_; }

  void add_step(const StepReport& report);
  /// Does nothing if the log already has an evaluation of this step.
  void add_evaluation(Index step, const Tally& tally);
  /// Another thread may call it.
  void sync() {
    if (unsynced_.exchange(false)) sync_to_disk(path_);
  }

 private:
  void append(const std::string& line);

  Path path_;
  Descriptor file_;
  EventLog events_;
  std::vector<Evaluation> evaluations_;
  std::atomic<bool> unsynced_ = false;
};

}  // namespace lockstep
