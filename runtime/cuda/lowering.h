#pragma once

#include <algorithm>
#include <vector>

#include "runtime/backend.h"
#include "runtime/cuda/bodies.h"
#include "runtime/cuda/grid.h"

namespace lockstep::cuda {

/// Runs each of `steps` in turn, on a workspace that they share.
inline Kernel in_sequence(const std::vector<Kernel>& steps, std::size_t workspace_bytes = 0) {
  for (const Kernel& step : steps)
    workspace_bytes = std::max(workspace_bytes, step.workspace_bytes);
  return {workspace_bytes, [steps](const Addresses& at) -> Launch {
            std::vector<Launch> launches;
            launches.reserve(steps.size());
            for (const Kernel& step : steps) launches.push_back(step.bind(at));
            return [launches] {
              for (const Launch& launch : launches) launch();
            };
          }};
}

/// Turns ops into launches of the bodies. `launcher(grid, body)` runs a body over a grid: on a
/// stream in the backend, and on the host in the tests.
template <class Launcher>
class Lowering {
 public:
  explicit Lowering(Launcher launcher) : launcher_(launcher) {}

  Kernel operator()(const Normalize& op) const {
    return op.source == DataType::uint8 ? normalize<std::uint8_t>(op) : normalize<float>(op);
  }

  /// Only what follows cuDNN's part: the bias and the ReLU.
  Kernel operator()(const ConvForward& op) const {
    if (!op.bias && !op.relu) return in_sequence({});
    return each(op.y.floats(), [=](const Addresses& at) {
      return EpilogueBody{op.conv.out_channels, op.relu, at.of(op.bias), at.of(op.y)};
    });
  }

  Kernel operator()(const Activate& op) const {
    return each(op.y.floats(), [=](const Addresses& at) {
      return ActivateBody{op.activation, at.of(op.x), at.of(op.y)};
    });
  }

  Kernel operator()(const ActivateBackward& op) const {
    return each(op.dx.floats(), [=](const Addresses& at) {
      return ActivateBackwardBody{op.activation, at.of(op.kept), at.of(op.dy), at.of(op.dx)};
    });
  }

  Kernel operator()(const Dropout& op) const {
    return each(op.y.floats(), [=](const Addresses& at) {
      return DropoutBody{op.rule, op.y.floats() / op.batch, at.of<StepState>(op.state), at.of(op.x),
                         at.of(op.y)};
    });
  }

  Kernel operator()(const Add& op) const {
    return each(op.sum.floats(), [=](const Addresses& at) {
      return AddBody{at.of(op.a), at.of(op.b), at.of(op.sum)};
    });
  }

  Kernel operator()(const SgdUpdate& op) const {
    return each(op.weight.floats(), [=](const Addresses& at) {
      return SgdBody{op.rule, at.of<StepState>(op.state), at.of(op.gradient), at.of(op.velocity),
                     at.of(op.weight)};
    });
  }

  Kernel operator()(const PoolForward& op) const {
    return each(op.y.floats(), [=](const Addresses& at) {
      return PoolBody{op.pool, at.of(op.x), at.of(op.y), at.of<WindowCell>(op.cells)};
    });
  }

  Kernel operator()(const PoolBackward& op) const {
    return each(op.dx.floats(), [=](const Addresses& at) {
      return PoolBackwardBody{op.pool, at.of(op.dy), at.of<WindowCell>(op.cells), at.of(op.dx)};
    });
  }

  /// A tree of folds, whose inner levels lie one after another in the workspace.
  Kernel operator()(const ColumnSum& op) const {
    constexpr Index fan_in = 64;
    std::vector<Kernel> levels;
    Index used = 0;
    for (Index rows = op.rows(); rows > 1 || levels.empty(); rows = divide_up(rows, fan_in)) {
      const Index size = rows * op.columns();
      const Index folded = divide_up(rows, fan_in) * op.columns();
      const bool first = levels.empty();
      const bool last = rows <= fan_in;
      levels.push_back(each(folded, [=](const Addresses& at) {
        float* free = reinterpret_cast<float*>(at.workspace) + used;
        return FoldBody{size, folded, first ? at.of(op.x) : free - size,
                        last ? at.of(op.sums) : free};
      }));
      if (!last) used += folded;
    }
    return in_sequence(levels, used * sizeof(float));
  }

  Kernel operator()(const SoftmaxCrossEntropy& op) const {
    const int parts = std::min(op.classes, 32);
    const Index partials = Index{op.batch} * parts;
    const auto rows = [=](const Addresses& at) {
      auto* partial = reinterpret_cast<SoftmaxPart*>(at.workspace);
      return CrossEntropyRows{op.classes,       parts,
                              at.of(op.logits), at.of<std::int32_t>(op.labels),
                              partial,          partial + partials};
    };
    std::vector<Kernel> passes{
        each(partials, [=](const Addresses& at) { return SoftmaxPartBody{rows(at)}; }),
        each(op.batch,
             [=](const Addresses& at) { return ScoreBody{rows(at), at.of<Score>(op.scores)}; })};
    if (op.dlogits) {
      passes.push_back(each(op.dlogits.floats(), [=](const Addresses& at) {
        return LogitGradientBody{rows(at), at.of<StepState>(op.state), at.of(op.dlogits)};
      }));
    }
    return in_sequence(passes, (partials + op.batch) * sizeof(SoftmaxPart));
  }

 private:
  template <class MakeBody>
  Kernel each(Index items, MakeBody make_body) const {
    return {0, [launcher = launcher_, items, make_body](const Addresses& at) -> Launch {
              return [launcher, items, body = make_body(at)] { launcher(Grid{items}, body); };
            }};
  }

  template <class Pixel>
  Kernel normalize(const Normalize& op) const {
    return each(op.y.floats(), [=](const Addresses& at) {
      return NormalizeBody<Pixel>{op.shape.channels,       op.shape.extent.area(),
                                  at.of<Pixel>(op.pixels), at.of(op.mean),
                                  at.of(op.deviation),     at.of(op.y)};
    });
  }

  Launcher launcher_;
};

}  // namespace lockstep::cuda
