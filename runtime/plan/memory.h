#pragma once

#include <cstddef>
#include <span>
#include <vector>

#include "runtime/program.h"

namespace lockstep {

/// Where the transient buffers and the ops' workspaces lie in one shared arena.
struct MemoryPlan {
  std::vector<std::size_t> buffer_offsets;     ///< Unused for persistent buffers.
  std::vector<std::size_t> workspace_offsets;  ///< One per instruction.
  std::vector<std::size_t> workspace_bytes;
  std::size_t arena_bytes = 0;
  std::size_t persistent_bytes = 0;
};

/// Lets buffers share memory when no instruction falls within the lifetimes of both, unless all fit
/// in `unshared_bytes` without that.
MemoryPlan plan_memory(const Program& program, std::span<const std::size_t> workspace_bytes,
                       std::size_t unshared_bytes = 0);

}  // namespace lockstep
