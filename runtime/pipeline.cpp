#include "runtime/pipeline.h"

#include <stdexcept>

namespace lockstep {

Pipeline::Pipeline(Backend& backend, Executor& executor, const View& input, const View& output)
    : backend_(backend), executor_(executor), input_(input), output_(output) {
  for (Slot& slot : slots_) {
    slot = {backend.allocate(input.bytes), backend.allocate_host(output.bytes),
            backend.make_event(), backend.make_event()};
  }
}

Pipeline::~Pipeline() {
  try {
    while (in_flight() > 0) collect();
  } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch): a failed device runs nothing.
  }
}

void Pipeline::submit(const std::byte* input, bool last_pass) {
  if (in_flight() == depth) throw std::logic_error("a step was submitted to a full pipeline");
  // The slot's last step has been collected, so no lane still uses it.
  const Slot& slot = slots_[submitted_++ % depth];
  backend_.copy(slot.staged.get(), input, input_.bytes, Lane::input);
  slot.arrived->record(Lane::input);
  slot.arrived->block(Lane::compute);
  // A captured step reads from one fixed address.
  backend_.copy(executor_.address(input_), slot.staged.get(), input_.bytes, Lane::compute);
  executor_.run(last_pass);
  backend_.copy(slot.output.get(), executor_.address(output_), output_.bytes, Lane::compute);
  slot.finished->record(Lane::compute);
}

const std::byte* Pipeline::collect() {
  const Slot& slot = slots_[collected_++ % depth];
  slot.finished->wait();
  return slot.output.get();
}

}  // namespace lockstep
