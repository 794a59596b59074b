#pragma once

#include <cstddef>
#include <vector>

#include "runtime/plan/memory.h"
#include "runtime/program.h"

namespace lockstep {

/// For each instruction, the earlier ones on other lanes that must finish before it starts.
using Waits = std::vector<std::vector<std::size_t>>;

/// Two instructions are ordered when one writes memory that the other uses. This looks at planned
/// addresses, so it also covers unrelated buffers that share a place in the arena.
Waits derive_waits(const Program& program, const MemoryPlan& memory);

}  // namespace lockstep
