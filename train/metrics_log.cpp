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
    const Json entry = Json::parse(line, nullptr, false);
    if (!entry.contains("step") || entry["step"] > step || step == 0) continue;
    kept += line + "\n";
    if (entry.value("split", "") == "test") last_evaluated_ = entry["step"];
  }
  write_atomically(path_, kept);
  file_ = open_for_writing(path_, O_APPEND);
}

void MetricsLog::add_step(Index step, double loss, double learning_rate,
                          double samples_per_second) {
  const Json entry{{"step", step},
                   {"split", "train"},
                   {"loss", loss},
                   {"lr", learning_rate},
                   {"samples_per_second", samples_per_second}};
  write_all(file_, path_, entry.dump() + "\n");
}

void MetricsLog::add_evaluation(Index step, const Tally& tally) {
  if (std::exchange(last_evaluated_, step) == step) return;
  const Json entry{{"step", step},         {"split", "test"},      {"samples", tally.count()},
                   {"loss", tally.loss()}, {"top1", tally.top1()}, {"top5", tally.top5()}};
  write_all(file_, path_, entry.dump() + "\n");
}

}  // namespace lockstep
