#include "runtime/pipeline.h"

#include <stdexcept>

namespace lockstep {

Pipeline::Pipeline(Backend& backend, Executor& executor, const View& input, const View& output,
                   int group)
    : backend_(backend), executor_(executor), input_(input), output_(output), group_(group) {
  for (int i = 0; i < depth * group; ++i) {
    slots_.push_back({backend.allocate(input.bytes), backend.allocate_host(output.bytes),
                      backend.make_event(), backend.make_event()});
  }
  for (std::size_t first = 0; group > 1 && first < slots_.size(); first += group_) {
    const auto steps = [this, first] {
      for (std::size_t i = first; i < first + group_; ++i) {
        queue_step(slots_[i], [this] { executor_.run_uncaptured(); });
      }
    };
    // The executor has warmed up, and by now its memory holds the model.
    groups_.push_back(backend.capture(steps, Lane::compute, false));
  }
}

Pipeline::~Pipeline() {
  try {
    while (in_flight() > 0) collect();
  } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch): a failed device runs nothing.
  }
}

void Pipeline::submit(const std::byte* input, bool last_pass) {
  if (in_flight() == std::ssize(slots_)) {
    throw std::logic_error("a step was submitted to a full pipeline");
  }
  // The slot's last step has been collected, so no lane still uses it.
  backend_.copy(slot(submitted_++).staged.get(), input, input_.bytes, Lane::input);
  if (submitted_ % group_ == 0) launch_waiting(last_pass);
}

void Pipeline::queue_step(const Slot& own, const Launch& run) {
  // A captured step reads from one fixed address.
  backend_.copy(executor_.address(input_), own.staged.get(), input_.bytes, Lane::compute);
  run();
  backend_.copy(own.output.get(), executor_.address(output_), output_.bytes, Lane::compute);
}

void Pipeline::launch_waiting(bool last_pass) {
  const Slot& last = slot(submitted_ - 1);
  last.arrived->record(Lane::input);
  last.arrived->block(Lane::compute);
  const bool whole_group = group_ > 1 && submitted_ - launched_ == group_;
  if (whole_group) groups_[launched_ / group_ % depth]();
  for (; launched_ < submitted_; ++launched_) {
    if (!whole_group) queue_step(slot(launched_), [this, last_pass] { executor_.run(last_pass); });
    slot(launched_).awaited = last.finished.get();
  }
  last.finished->record(Lane::compute);
}

const std::byte* Pipeline::collect() {
  if (collected_ == launched_) launch_waiting(true);
  const Slot& oldest = slot(collected_++);
  oldest.awaited->wait();
  return oldest.output.get();
}

}  // namespace lockstep
