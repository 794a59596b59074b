#include "train/metrics_log.h"

#include <fcntl.h>

#include <cstring>
#include <fstream>
#include <nlohmann/json.hpp>
#include <utility>

#include "core/text.h"

namespace lockstep {

namespace {

using Json = nlohmann::ordered_json;

LogEntry entry_of(const Json& json, std::string text) {
  LogEntry entry{std::move(text), json["step"], json.contains("split") && json["split"] == "test"};
  for (const auto& [key, value] : json.items()) {
    // JSON has null for what is not finite.
    const bool finite = value.is_number() && std::isfinite(value.get<double>());
    if (key != "step" && key != "split")
      entry.numbers.emplace_back(key, finite ? value.get<double>() : NAN);
  }
  return entry;
}

Scalars scalars_of(const LogEntry& entry) {
  Scalars scalars;
  for (const auto& [key, value] : entry.numbers) {
    if (key != "samples") scalars.emplace_back((entry.test ? "test/" : "train/") + key, value);
  }
  return scalars;
}

}  // namespace

std::optional<double> LogEntry::find(std::string_view key) const {
  for (const auto& [name, value] : numbers) {
    if (name == key) return value;
  }
  return std::nullopt;
}

Index read_log(const Path& path, const std::function<void(const LogEntry&)>& visit) {
  std::ifstream file(path);
  if (!file) throw InputError("{}: cannot open: {}", path.string(), std::strerror(errno));
  Index bad = 0;
  for (std::string line; std::getline(file, line);) {
    const Json json = Json::parse(line, nullptr, false);
    if (json.contains("step") && json["step"].is_number_unsigned()) {
      visit(entry_of(json, line));
    } else if (!file.eof() && !trimmed(line).empty()) {
      ++bad;
    }
  }
  if (file.bad()) throw InputError("{}: cannot read: {}", path.string(), std::strerror(errno));
  return bad;
}

MetricsLog::MetricsLog(Path path, Index step)
    : path_(std::move(path)), events_(path_.parent_path()) {
  std::string kept;
  if (step > 0 && std::filesystem::exists(path_)) {
    read_log(path_, [&](const LogEntry& entry) {
      if (entry.step > step) return;
      kept += entry.text + "\n";
      events_.recall(entry.step, scalars_of(entry));
      if (entry.test) evaluations_.push_back(entry.evaluation());
    });
  }
  write_atomically(path_, kept);
  file_ = open_for_writing(path_, O_APPEND);
  events_.repair();
}

void MetricsLog::append(const std::string& line) {
  write_all(file_, path_, line + "\n");
  unsynced_ = true;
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
  append(entry.dump());
  events_.add(report.step, scalars_of(entry_of(entry, "")));
}

void MetricsLog::add_evaluation(Index step, const Tally& tally) {
  if (!evaluations_.empty() && evaluations_.back().step == step) return;
  evaluations_.push_back(Evaluation::of(step, tally));
  Json entry{{"step", step}, {"split", "test"}, {"samples", tally.count()}, {"loss", tally.loss()}};
  if (tally.labelled) entry.update({{"top1", tally.top1()}, {"top5", tally.top5()}});
  append(entry.dump());
  events_.add(step, scalars_of(entry_of(entry, "")));
}

}  // namespace lockstep
