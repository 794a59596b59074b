#include "runtime/executor.h"

#include <algorithm>
#include <utility>

#include "core/error.h"
#include "runtime/tuner.h"

namespace lockstep {

Plan make_plan(Program program, Backend& backend, Tuner* tuner) {
  Plan plan;
  std::vector<std::size_t> workspaces;
  for (const Instruction& instruction : program.instructions) {
    try {
      plan.kernels.push_back(tuner != nullptr ? tuner->prepare(instruction.op, instruction.lane)
                                              : backend.prepare(instruction.op, instruction.lane));
    } catch (const std::exception& error) {
      throw Failure("cannot plan {} on {}: {}", instruction.label(), backend.description(),
                    error.what());
    }
    workspaces.push_back(plan.kernels.back().workspace_bytes);
    plan.scratch_bytes =
        std::max(plan.scratch_bytes, round_up(plan.kernels.back().scratch_bytes, alignment));
  }
  plan.memory = plan_memory(program, workspaces, backend.unshared_bytes());
  plan.waits = derive_waits(program, plan.memory);
  plan.program = std::move(program);
  return plan;
}

Executor::Executor(const Plan& plan, Backend& backend, const Borrowed& borrowed)
    : backend_(backend) {
  allocate(plan, borrowed);
  initialize(plan.program);
  std::byte* scratch = own(plan.scratch_bytes * backend.threads());
  for (std::size_t i = 0; i < plan.kernels.size(); ++i) {
    const Addresses addresses{buffers_, arena_.data() + plan.memory.workspace_offsets[i], nullptr,
                              scratch, plan.scratch_bytes};
    const Instruction& instruction = plan.program.instructions[i];
    Task task{instruction.lane,
              instruction.last_pass_only,
              instruction.once,
              {},
              backend.named(instruction.label(), plan.kernels[i].bind(addresses)),
              nullptr};
    for (const std::size_t earlier : plan.waits[i]) {
      if (!tasks_[earlier].done) tasks_[earlier].done = backend.make_event();
      task.after.push_back(tasks_[earlier].done.get());
    }
    if (task.lane != Lane::compute && !side_lanes_.contains(task.lane)) {
      side_lanes_[task.lane] = backend.make_event();
    }
    tasks_.push_back(std::move(task));
  }
  replay_ = backend.capture([this] { run_uncaptured(); }, Lane::compute, true);
  if (std::ranges::any_of(tasks_, &Task::last_pass_only)) {
    early_replay_ = backend.capture([this] { run_uncaptured(false); }, Lane::compute, true);
  }
  initialize(plan.program);  // Again, since a capture may warm up.
}

void Executor::initialize(const Program& program) {
  for (int number = 0; const Buffer& buffer : program.buffers) {
    if (!buffer.initial.empty()) write({number, 0, buffer.initial.size()}, buffer.initial.data());
    ++number;
  }
}

std::byte* Executor::own(std::size_t bytes) {
  return owned_.emplace_back(backend_.allocate(bytes)).get();
}

void Executor::allocate(const Plan& plan, const Borrowed& borrowed) {
  const std::size_t bytes = plan.memory.arena_bytes;
  arena_ = borrowed.arena.size() >= bytes ? borrowed.arena : std::span(own(bytes), bytes);
  for (const Buffer& buffer : plan.program.buffers) {
    const int number = static_cast<int>(buffers_.size());
    if (borrowed.buffers.contains(number)) {
      buffers_.push_back(borrowed.buffers.at(number));
    } else if (buffer.persistent) {
      buffers_.push_back(own(buffer.bytes));
    } else {
      buffers_.push_back(arena_.data() + plan.memory.buffer_offsets[number]);
    }
  }
}

void Executor::run_uncaptured(bool last_pass) {
  // Side lanes fork from the compute lane and rejoin it, which keeps one step apart from the next
  // and is what CUDA's capture requires.
  if (!side_lanes_.empty()) started_->record(Lane::compute);
  for (const auto& side : side_lanes_) started_->block(side.first);
  for (const Task& task : tasks_) {
    for (Event* event : task.after) event->block(task.lane);
    // A skipped task keeps its waits, since later ones on its lane count on them.
    if (!task.once && (last_pass || !task.last_pass_only)) task.launch();
    if (task.done) task.done->record(task.lane);
  }
  for (const auto& [lane, finished] : side_lanes_) {
    finished->record(lane);
    finished->block(Lane::compute);
  }
}

void Executor::run_once() {
  for (const Task& task : tasks_) {
    if (task.once) task.launch();
  }
}

std::vector<double> Executor::time_each() {
  copy_and_wait(nullptr, nullptr, 0);
  std::vector<double> seconds;
  seconds.reserve(tasks_.size());
  for (const Task& task : tasks_) seconds.push_back(backend_.time(task.launch, task.lane));
  return seconds;
}

void Executor::write(const View& view, const void* from) {
  copy_and_wait(address(view), from, view.bytes);
}

void Executor::read(const View& view, void* to) { copy_and_wait(to, address(view), view.bytes); }

void Executor::copy_and_wait(void* to, const void* from, std::size_t bytes) {
  if (bytes > 0) backend_.copy(to, from, bytes, Lane::compute);
  copied_->record(Lane::compute);
  copied_->wait();
}

}  // namespace lockstep
