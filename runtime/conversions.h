#pragma once

#include <algorithm>
#include <utility>
#include <vector>

#include "runtime/backend.h"

namespace lockstep {

/// Runs each of `steps` in turn, on a workspace that they share.
inline Kernel in_sequence(const std::vector<Kernel>& steps, std::size_t workspace_bytes = 0) {
  std::size_t scratch_bytes = 0;
  for (const Kernel& step : steps) {
    workspace_bytes = std::max(workspace_bytes, step.workspace_bytes);
    scratch_bytes = std::max(scratch_bytes, step.scratch_bytes);
  }
  return {workspace_bytes,
          [steps](const Addresses& at) -> Launch {
            std::vector<Launch> launches;
            launches.reserve(steps.size());
            for (const Kernel& step : steps) launches.push_back(step.bind(at));
            return [launches] {
              for (const Launch& launch : launches) launch();
            };
          },
          scratch_bytes};
}

/// The same, after `bytes` of the workspace that their views reach as View::converted.
inline Kernel with_copies(std::size_t bytes, const std::vector<Kernel>& steps) {
  const Kernel all = in_sequence(steps);
  return {bytes + all.workspace_bytes,
          [bytes, bind = all.bind](Addresses at) {
            at.converted = std::exchange(at.workspace, at.workspace + bytes);
            return bind(at);
          },
          all.scratch_bytes};
}

/// Lets a kernel that needs all of an op's operands in one type run that op, through copies in its
/// workspace. Every op of products writes exactly one view, its last.
///
/// `prepare` takes the changed op, and any Cast.
template <class AnyOp, class Prepare>
Kernel in_one_type(AnyOp op, DataType type, const Prepare& prepare) {
  const std::vector<View*> operands = op.operands();
  std::vector<Kernel> steps;
  std::vector<Kernel> afterwards;
  std::size_t bytes = 0;
  for (View* view : operands) {
    if (!*view || view->type == type) continue;
    const View copy{View::converted, bytes, view->count() * size_of(type), type};
    bytes += round_up(copy.bytes, alignment);
    if (view == operands.back()) {
      afterwards.push_back(prepare(Cast{copy, *view}));
    } else {
      steps.push_back(prepare(Cast{*view, copy}));
    }
    *view = copy;
  }
  steps.push_back(prepare(op));
  if (bytes == 0) return steps.front();
  steps.insert(steps.end(), afterwards.begin(), afterwards.end());
  return with_copies(bytes, steps);
}

}  // namespace lockstep
