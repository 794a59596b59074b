#include "train/metrics_log.h"

#include <fcntl.h>

#include <nlohmann/json.hpp>
#include <utility>

#include "core/text.h"

namespace lockstep {

namespace {

using Json = nlohmann::ordered_json;

/// JSON has null for what is not finite.
double number(const Json& value) { return value.is_number() ? value.get<double>() : NAN; }

Scalars scalars_of(const Json& entry) {
  Scalars scalars;
  const std::string group = entry.value("split", "") + "/";
  for (const auto& [key, value] : entry.items()) {
    if (key == "step" || key == "split" || key == "samples") continue;
    scalars.emplace_back(group + key, std::isfinite(number(value)) ? number(value) : NAN);
  }
  return scalars;
}

}  // namespace

MetricsLog::MetricsLog(Path path, Index step)
    : path_(std::move(path)), events_(path_.parent_path()) {
  std::string kept;
  for (const std::string& line :
       split(std::filesystem::exists(path_) ? read_file(path_) : "", '\n')) {
    // A line that a crash cut short does not parse.
    Json entry = Json::parse(line, nullptr, false);
    if (!entry.contains("step") || entry["step"] > step || step == 0) continue;
    kept += line + "\n";
    events_.recall(entry["step"], scalars_of(entry));
    if (entry.value("split", "") == "test") {
      evaluations_.push_back(
          {entry["step"], number(entry["loss"]), number(entry["top1"]), number(entry["top5"])});
    }
  }
  write_atomically(path_, kept);
  file_ = open_for_writing(path_, O_APPEND);
  events_.repair();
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
  events_.add(report.step, scalars_of(entry));
}

void MetricsLog::add_evaluation(Index step, const Tally& tally) {
  if (!evaluations_.empty() && evaluations_.back().step == step) return;
  evaluations_.push_back(Evaluation::of(step, tally));
  Json entry{{"step", step}, {"split", "test"}, {"samples", tally.count()}, {"loss", tally.loss()}};
  if (tally.labelled) entry.update({{"top1", tally.top1()}, {"top5", tally.top5()}});
  write_all(file_, path_, entry.dump() + "\n");
  events_.add(step, scalars_of(entry));
}

}  // namespace lockstep
