#pragma once

#include "comm/world.h"
#include "core/console.h"

namespace lockstep {

/// What a subcommand runs in. Every rank calls the one that was chosen.
struct Context {
  World& world;
  Console& console;
};

}  // namespace lockstep
