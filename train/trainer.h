#pragma once

#include "comm/world.h"
#include "core/console.h"
#include "train/config.h"

namespace lockstep {

/// Runs a config to its end, from the run folder's newest checkpoint if it has one. Every rank
/// calls it.
ExitStatus train(Config config, World& world, Console& console);

}  // namespace lockstep
