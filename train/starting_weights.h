#pragma once

#include "core/console.h"
#include "layers/arena.h"
#include "train/config.h"

namespace lockstep {

/// Random weights, with those that `model.weights` has by name in their place. Lists the layers
/// that were loaded, skipped and left fresh. A head for another number of classes is left fresh.
Arena starting_weights(const Config& config, Console& console);

}  // namespace lockstep
