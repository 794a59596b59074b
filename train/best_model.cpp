#include "train/best_model.h"

#include "core/text.h"

namespace lockstep {
namespace {

constexpr const char* best_step_key = "lockstep.best_step";
constexpr const char* best_scores_key = "lockstep.best_scores";

}  // namespace

void mark_as_best(Safetensors& model, const Evaluation& evaluation) {
  model.metadata[best_step_key] = std::to_string(evaluation.step);
  model.metadata[best_scores_key] =
      fmt::format("{} {} {}", evaluation.loss, evaluation.top1, evaluation.top5);
}

std::optional<Evaluation> best_evaluation(const Path& run_folder) {
  if (!std::filesystem::exists(best_model_path(run_folder))) return std::nullopt;
  try {
    auto metadata = read_safetensors(best_model_path(run_folder)).metadata;
    std::vector<std::string> scores = split(metadata[best_scores_key], ' ');
    scores.resize(3, "nan");
    const auto score = [&](int i) { return std::strtod(scores[i].c_str(), nullptr); };
    return Evaluation{std::strtoll(metadata[best_step_key].c_str(), nullptr, 10), score(0),
                      score(1), score(2)};
  } catch (const DamagedFile&) {
    return std::nullopt;
  }
}

}  // namespace lockstep
