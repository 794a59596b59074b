#include "train/metrics_log.h"

#include <fcntl.h>

#include <nlohmann/json.hpp>
#include <utility>

#include "core/text.h"

namespace lockstep {

using Json = nlohmann::ordered_json;

MetricsLog::MetricsLog(Path path, Index step) : path_(std::move(path)) {
  std::string kept;
  for (const std::string& line :
       split(std::filesystem::exists(path_) ? read_file(path_) : "", '\n')) {
    // A line that a crash cut short does not parse.
    Json entry = Json::parse(line, nullptr, false);
    if (!entry.contains("step") || entry["step"] > step || step == 0) continue;
    kept += line + "\n";
    // JSON has null for what is not finite.
    const auto number = [&](const char* key) {
      return entry[key].is_number() ? entry[key].get<double>() : NAN;
    };
    if (entry.value("split", "") == "test") {
      evaluations_.push_back({entry["step"], number("loss"), number("top1"), number("top5")});
    }
  }
  write_atomically(path_, kept);
  file_ = open_for_writing(path_, O_APPEND);
}

void MetricsLog::add_step(const StepReport& report) {
  Json entry{{"step", report.step},
             {"split", "train"},
             {"loss", report.loss},
             {"lr", report.learning_rate},
             {"samples_per_second", report.samples_per_second},
             {"data_wait", report.data_wait}};
  const SolverState& solver = report.solver;
  if (solver.gradient_norm != 0) entry["gradient_norm"] = solver.gradient_norm;
  if (solver.loss_scale != 1 || solver.updates != report.step) {
    entry["loss_scale"] = solver.loss_scale;
    entry["skipped_steps"] = report.step - solver.updates;
  }
  write_all(file_, path_, entry.dump() + "\n");
}

void MetricsLog::add_evaluation(Index step, const Tally& tally) {
  if (!evaluations_.empty() && evaluations_.back().step == step) return;
  evaluations_.push_back(Evaluation::of(step, tally));
  const Json entry{{"step", step},         {"split", "test"},      {"samples", tally.count()},
                   {"loss", tally.loss()}, {"top1", tally.top1()}, {"top5", tally.top5()}};
  write_all(file_, path_, entry.dump() + "\n");
}

}  // namespace lockstep
