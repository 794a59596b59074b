#include "train/report/run_record.h"

#include <unistd.h>

#include <algorithm>
#include <set>

#include "core/text.h"
#include "core/yaml.h"
#include "train/metrics_log.h"

namespace lockstep {
namespace {

namespace fs = std::filesystem;

constexpr const char* metrics_file = "metrics.jsonl";
constexpr Index most_points = 300;

struct Logged {
  double step, value;
};

Curve thin(std::vector<Logged> values) {
  Curve curve;
  if (values.empty()) return curve;
  curve.last = values.back().value;
  std::erase_if(values, [](const Logged& any) { return !std::isfinite(any.value); });
  const Index points = std::min(std::ssize(values), most_points);
  for (Index i = 0; i < points; ++i) {
    const Range part = share_of(std::ssize(values), i, points);
    const auto count = static_cast<double>(part.size());
    Curve::Point point{0, 0, HUGE_VAL, -HUGE_VAL};
    for (const auto& [step, value] : std::span(values).subspan(part.begin, part.size())) {
      point = {point.step + step / count, point.mean + value / count, std::min(point.least, value),
               std::max(point.most, value)};
    }
    point.mean = std::clamp(point.mean, point.least, point.most);  // So that a constant stays one.
    curve.points.push_back(point);
  }
  if (values.empty()) return curve;
  const auto middle = values.begin() + std::ssize(values) / 2;
  std::ranges::nth_element(values, middle, {}, &Logged::value);
  curve.median = middle->value;
  return curve;
}

void read_metrics(RunRecord& run, Console& console) {
  constexpr std::array<const char*, RunRecord::measures> keys{
      "loss", "lr", "samples_per_second", "data_wait", "loss", "top1", "top5"};
  const Path path = run.folder / metrics_file;
  std::array<std::vector<Logged>, RunRecord::measures> logged;
  const Index unread = read_log(path, [&](const LogEntry& entry) {
    run.step = std::max(run.step, entry.step);
    for (int measure = 0; measure < RunRecord::measures; ++measure) {
      const std::optional<double> value = entry.find(keys[measure]);
      if (value && entry.test == (measure >= RunRecord::test_loss))
        logged[measure].push_back({static_cast<double>(entry.step), *value});
    }
  });
  if (unread > 0) console.warn("{}: passed over {}", path.string(), counted(unread, "bad line"));
  for (int measure = 0; measure < RunRecord::measures; ++measure) {
    run.curves[measure] = thin(std::move(logged[measure]));
  }
}

/// Deep enough for a folder of sweeps, and no deeper, since a dataset may lie beside them.
void find_runs(const Path& folder, int depth, std::vector<Path>& found) {
  if (fs::is_regular_file(folder / metrics_file)) {
    found.push_back(folder);
  } else if (depth > 0) {
    for (const fs::directory_entry& entry : list_folder(folder)) {
      const bool open = access(entry.path().c_str(), R_OK | X_OK) == 0;
      if (open && entry.is_directory()) find_runs(entry.path(), depth - 1, found);
    }
  }
}

/// Lower is better. A run with a test set comes before one without, and a diverged one last.
std::array<double, 4> standing(const RunRecord& run) {
  const auto or_worst = [](double value) { return std::isfinite(value) ? value : HUGE_VAL; };
  return {run.diverged() ? 1.0 : 0.0, or_worst(-run.curves[RunRecord::top1].last),
          or_worst(run.curves[RunRecord::test_loss].last),
          or_worst(run.curves[RunRecord::loss].last)};
}

}  // namespace

std::vector<RunRecord> read_runs(const std::vector<std::string>& folders, Console& console) {
  std::vector<RunRecord> runs;
  std::set<Path> seen;
  for (const std::string& folder : folders) {
    std::vector<Path> found;
    find_runs(folder, 2, found);
    if (found.empty()) {
      throw InputError("{}: no {} is in it or in its subfolders; name the run.dir of a run", folder,
                       metrics_file);
    }
    for (const Path& path : found) {
      if (!seen.insert(fs::canonical(path)).second) continue;
      const bool within = folders.size() == 1 && path != folder;
      runs.push_back({within ? path.lexically_relative(folder).string() : folder_name(path), path});
    }
  }
  for (RunRecord& run : runs) {
    run.outcome = read_outcome(run.folder);
    if (run.outcome) run.step = run.outcome->step;
    read_metrics(run, console);
    try {
      run.config = load_yaml(run.folder / "config.yaml");
    } catch (const InputError& unreadable) {
      console.warn("{}; so its settings are not shown", unreadable.what());
    }
  }
  std::ranges::stable_sort(runs, {}, standing);
  return runs;
}

std::string folder_name(const Path& folder) {
  const Path plain = (folder / "").lexically_normal().parent_path();
  return plain.empty() ? fs::current_path().filename() : plain;
}

}  // namespace lockstep
