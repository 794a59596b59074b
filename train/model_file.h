#pragma once

#include <string>
#include <vector>

#include "formats/safetensors.h"
#include "layers/arena.h"
#include "train/config.h"

namespace lockstep {

/// The newest format of models and checkpoints that this build reads, and the one that it writes.
inline constexpr int model_format = 1;
inline constexpr const char* format_key = "lockstep.format";

/// All that it takes to use a trained network.
struct Model {
  ModelConfig config;
  Preprocessing preprocessing;
  std::vector<std::string> class_names;
  Arena weights;
};

/// The contents of model.safetensors, on which a checkpoint builds.
Safetensors pack_model(const Model& model);
Model unpack_model(const Safetensors& file, const std::string& source);

}  // namespace lockstep
