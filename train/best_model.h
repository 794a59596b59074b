#pragma once

#include <optional>

#include "formats/safetensors.h"
#include "train/metrics_log.h"

// A run's best model says how good it is, so that it does not depend on the log.
namespace lockstep {

inline Path best_model_path(const Path& run_folder) { return run_folder / "best.safetensors"; }

void mark_as_best(Safetensors& model, const Evaluation& evaluation);

/// Nothing if the folder has no sound best model. An older one has only its step, and NaNs.
std::optional<Evaluation> best_evaluation(const Path& run_folder);

}  // namespace lockstep
