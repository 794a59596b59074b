#include "runtime/plan/memory.h"

#include <algorithm>
#include <functional>
#include <limits>

namespace lockstep {
namespace {

struct Block {
  std::size_t bytes = 0;
  std::size_t* offset = nullptr;
  std::size_t first = std::numeric_limits<std::size_t>::max();
  std::size_t last = 0;

  bool meets(const Block& other) const { return first <= other.last && other.first <= last; }
};

/// Largest first, each into the lowest gap among the blocks that are alive with it.
std::size_t place(std::vector<Block> blocks) {
  std::ranges::stable_sort(blocks, std::greater(), &Block::bytes);
  std::vector<const Block*> placed;  // In order of offset.
  std::size_t total = 0;
  for (const Block& block : blocks) {
    std::size_t offset = 0;
    for (const Block* other : placed) {
      if (!block.meets(*other)) continue;
      if (offset + block.bytes <= *other->offset) break;
      offset = std::max(offset, round_up(*other->offset + other->bytes, alignment));
    }
    *block.offset = offset;
    const auto offset_of = [](const Block* any) { return *any->offset; };
    placed.insert(std::ranges::upper_bound(placed, offset, {}, offset_of), &block);
    total = std::max(total, offset + block.bytes);
  }
  return total;
}

void keep_apart_if_small(std::vector<Block>& blocks, std::size_t bytes, std::size_t limit) {
  for (const Block& block : blocks) bytes += block.bytes;
  if (bytes > limit) return;
  for (Block& block : blocks) block.first = 0;  // Then all of them meet.
}

std::vector<bool> made_once(const Program& program) {
  std::vector<bool> made(program.buffers.size());
  for (const Instruction& instruction : program.instructions) {
    if (!instruction.once) continue;
    for (const View& view : instruction.access().writes) made[view.buffer] = true;
  }
  return made;
}

}  // namespace

MemoryPlan plan_memory(const Program& program, std::span<const std::size_t> workspace_bytes,
                       std::size_t unshared_bytes) {
  MemoryPlan plan{.buffer_offsets = std::vector<std::size_t>(program.buffers.size()),
                  .workspace_offsets = std::vector<std::size_t>(program.instructions.size()),
                  .workspace_bytes = {workspace_bytes.begin(), workspace_bytes.end()}};
  std::vector<Block> blocks;
  for (std::size_t i = 0; i < program.buffers.size(); ++i) {
    const Buffer& buffer = program.buffers[i];
    if (buffer.persistent) plan.persistent_bytes += buffer.bytes;
    blocks.push_back({buffer.persistent ? 0 : buffer.bytes, &plan.buffer_offsets[i]});
  }
  const std::size_t count = program.instructions.size();
  const std::vector<bool> kept = made_once(program);
  for (std::size_t i = 0; i < count; ++i) {
    const Instruction& instruction = program.instructions[i];
    // Memory that was handed on at once would have the compute lane wait for the side lane.
    constexpr std::size_t lag = 8;
    const std::size_t last = instruction.lane == Lane::side ? i + lag : i;
    const Access access = instruction.access();

    for (const auto* views : {&access.reads, &access.writes}) {
      for (const View& view : *views) {
        const bool lasts = kept[view.buffer] && !instruction.once;
        blocks[view.buffer].first = std::min(blocks[view.buffer].first, lasts ? 0 : i);
        blocks[view.buffer].last = std::max(blocks[view.buffer].last, lasts ? count : last);
      }
    }
    blocks.push_back({workspace_bytes[i], &plan.workspace_offsets[i], i, last});
  }
  std::erase_if(blocks, [](const Block& any) { return any.bytes == 0 || any.first > any.last; });
  keep_apart_if_small(blocks, plan.persistent_bytes, unshared_bytes);
  plan.arena_bytes = place(std::move(blocks));
  return plan;
}

}  // namespace lockstep
