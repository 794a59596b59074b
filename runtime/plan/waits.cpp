#include "runtime/plan/waits.h"

#include <algorithm>
#include <array>

namespace lockstep {
namespace {

struct Touch {
  static constexpr int arena = -1;

  int space = arena;  ///< A persistent buffer, or the arena.
  std::size_t begin = 0;
  std::size_t end = 0;
  bool writes = false;
};

std::vector<Touch> touches_of(const Program& program, const MemoryPlan& memory, std::size_t i) {
  std::vector<Touch> touches;
  const auto add = [&](const View& view, bool writes) {
    const bool persistent = program.buffers[view.buffer].persistent;
    const std::size_t begin = view.offset + (persistent ? 0 : memory.buffer_offsets[view.buffer]);
    touches.push_back({persistent ? view.buffer : Touch::arena, begin, begin + view.bytes, writes});
  };
  const Access access = program.instructions[i].access();
  for (const View& view : access.reads) add(view, false);
  for (const View& view : access.writes) add(view, true);
  const std::size_t workspace = memory.workspace_offsets[i];
  touches.push_back({Touch::arena, workspace, workspace + memory.workspace_bytes[i], true});
  return touches;
}

bool conflict(const std::vector<Touch>& first, const std::vector<Touch>& second) {
  return std::ranges::any_of(first, [&](const Touch& a) {
    return std::ranges::any_of(second, [&](const Touch& b) {
      return (a.writes || b.writes) && a.space == b.space &&
             std::max(a.begin, b.begin) < std::min(a.end, b.end);
    });
  });
}

}  // namespace

Waits derive_waits(const Program& program, const MemoryPlan& memory) {
  Waits waits(program.instructions.size());
  std::vector<std::vector<Touch>> touches;
  std::array<std::vector<std::size_t>, lane_count> queued;
  // passed[a][b]: how many of lane b's instructions lane a has already waited for.
  std::array<std::array<std::size_t, lane_count>, lane_count> passed{};

  for (std::size_t i = 0; i < waits.size(); ++i) {
    touches.push_back(touches_of(program, memory, i));
    const auto lane = static_cast<std::size_t>(program.instructions[i].lane);
    for (std::size_t other = 0; other < lane_count; ++other) {
      if (other == lane) continue;
      // Waiting for the latest conflict on a lane covers the earlier ones.
      for (std::size_t count = queued[other].size(); count > passed[lane][other]; --count) {
        if (conflict(touches[i], touches[queued[other][count - 1]])) {
          waits[i].push_back(queued[other][count - 1]);
          passed[lane][other] = count;
        }
      }
    }
    queued[lane].push_back(i);
  }
  return waits;
}

}  // namespace lockstep
