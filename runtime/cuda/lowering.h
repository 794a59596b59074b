#pragma once

#include <algorithm>
#include <vector>

#include "runtime/conversions.h"
#include "runtime/cuda/bodies/channel.h"
#include "runtime/cuda/bodies/map.h"
#include "runtime/cuda/bodies/row.h"
#include "runtime/cuda/bodies/solver.h"
#include "runtime/cuda/bodies/window.h"
#include "runtime/cuda/grid.h"

namespace lockstep::cuda {

/// Turns ops into launches of bodies. A body is what one GPU thread does with one item. None shares
/// memory with another thread or uses an atomic, so results repeat exactly, and
/// `launcher(grid, body)` can run it on a stream in the backend and on the host in the tests.
template <class Launcher>
class Lowering {
 public:
  explicit Lowering(Launcher launcher) : launcher_(launcher) {}

  Kernel operator()(const Normalize& op) const {
    return each(op.y.count(), [=](const Addresses& at) {
      return NormalizeBody{
          op.shape,       op.mean_extent,      at.array(op.pixels), at.of<RowInfo>(op.rows),
          at.of(op.mean), at.of(op.deviation), at.array(op.y)};
    });
  }

  Kernel operator()(const Cast& op) const {
    return each(op.y.count(),
                [=](const Addresses& at) { return CastBody{at.array(op.x), at.array(op.y)}; });
  }

  /// Only what follows cuDNN's part: the bias and the ReLU.
  Kernel operator()(const ConvForward& op) const {
    if (!op.bias && !op.relu) return in_sequence({});
    return each(op.y.count(), [=](const Addresses& at) {
      return EpilogueBody{op.conv.out_channels, op.relu, at.array(op.bias), at.array(op.y)};
    });
  }

  Kernel operator()(const Activate& op) const {
    return each(op.y.count(), [=](const Addresses& at) {
      return ActivateBody{op.activation, at.array(op.x), at.array(op.y)};
    });
  }

  Kernel operator()(const ActivateBackward& op) const {
    return each(op.dx.count(), [=](const Addresses& at) {
      return ActivateBackwardBody{op.activation, at.array(op.kept), at.array(op.dy),
                                  at.array(op.dx)};
    });
  }

  Kernel operator()(const Dropout& op) const {
    return each(op.y.count(), [=](const Addresses& at) {
      return DropoutBody{op.rule, op.y.count() / op.batch, at.of<StepState>(op.state),
                         at.array(op.x), at.array(op.y)};
    });
  }

  Kernel operator()(const Add& op) const {
    return each(op.sum.count(), [=](const Addresses& at) {
      return AddBody{op.relu, at.array(op.a), at.array(op.b), at.array(op.sum)};
    });
  }

  Kernel operator()(const Concat& op) const {
    std::vector<Kernel> copies;
    Index first = 0;
    for (const View& part : op.parts) {
      const Index channels = part.count() / op.pixels;
      copies.push_back(each(part.count(), [=](const Addresses& at) {
        return ConcatBody{op.split,       channels,          first, op.whole.count() / op.pixels,
                          at.array(part), at.array(op.whole)};
      }));
      first += channels;
    }
    return in_sequence(copies);
  }

  Kernel operator()(const PoolForward& op) const {
    return each(op.y.count(), [=](const Addresses& at) {
      return PoolBody{op.pool, at.array(op.x), at.array(op.y), at.of<WindowCell>(op.cells)};
    });
  }

  Kernel operator()(const PoolBackward& op) const {
    return each(op.dx.count(), [=](const Addresses& at) {
      return PoolBackwardBody{op.pool, at.array(op.dy), at.of<WindowCell>(op.cells),
                              at.array(op.dx)};
    });
  }

  Kernel operator()(const ResponseNorm& op) const {
    const auto arrays = [=](const Addresses& at) {
      return Response{op.rule,         op.channels,        at.array(op.x),
                      at.array(op.dy), scratch<float>(at), at.array(op.out)};
    };
    const Index count = op.x.count();
    Kernel first = each(count, [=](const Addresses& at) { return ResponseBody{arrays(at)}; });
    if (!op.dy) return first;
    return in_sequence(
        {first, each(count, [=](const Addresses& at) { return ResponseGradientBody{arrays(at)}; })},
        count * sizeof(float));
  }

  Kernel operator()(const ColumnSum& op) const {
    const Index groups = divide_up(op.rows(), fan_in);
    return sum_tree<float>(groups, op.sums, op.columns(), [=](const Addresses& at, float* sums) {
      return FoldBody<Array, float>{op.x.count(), groups * op.columns(), at.array(op.x), sums};
    });
  }

  Kernel operator()(const ChannelSums& op) const {
    const Index groups = divide_up(op.layout.pixels(), fan_in);
    const Index channels = op.layout.channels;
    Kernel tree =
        sum_tree<double>(groups, op.sums, channels, [=](const Addresses& at, double* sums) {
          return PartialSumsBody{
              op.layout,        groups, at.of<StepState>(op.state), at.array(op.x), at.array(op.dy),
              at.of(op.center), sums};
        });
    if (!op.dweight && !op.dbias) return tree;
    return in_sequence({tree, each(channels, op, affine_gradients)});
  }

  Kernel operator()(const NormFactors& op) const {
    return each(op.layout.channels, op, channel_factors);
  }

  Kernel operator()(const ChannelAffine& op) const {
    return each(op.y.count(), [=](const Addresses& at) {
      return AffineBody{op.layout,       op.relu,          at.of<StepState>(op.state),
                        at.array(op.x),  at.of(op.center), at.of(op.scale),
                        at.of(op.shift), at.array(op.y)};
    });
  }

  Kernel operator()(const NormBackward& op) const {
    const Kernel map = each(op.dx.count(), [=](const Addresses& at) {
      return NormBackwardBody{norm_slopes(op, at), at.array(op.x),  at.array(op.dy),
                              at.of(op.center),    at.of(op.scale), at.array(op.dx)};
    });
    return in_sequence({each(op.layout.channels, op, norm_slopes), map},
                       2 * sizeof(float) * op.layout.channels);
  }

  Kernel operator()(const SoftmaxCrossEntropy& op) const {
    const int parts = std::min(op.classes, 32);
    const Index partials = Index{op.batch} * parts;
    const auto rows = [=](const Addresses& at) {
      auto* partial = scratch<SoftmaxPart>(at);
      return CrossEntropyRows{op.classes,
                              parts,
                              op.smoothing,
                              at.of(op.logits),
                              at.of<RowInfo>(op.rows),
                              partial,
                              partial + partials};
    };
    std::vector<Kernel> passes{
        each(partials, [=](const Addresses& at) { return SoftmaxPartBody{rows(at)}; }),
        each(op.batch,
             [=](const Addresses& at) { return ScoreBody{rows(at), at.of<Score>(op.scores)}; })};
    if (op.dlogits) {
      passes.push_back(each(op.dlogits.count(), [=](const Addresses& at) {
        return LogitGradientBody{rows(at), {op, at}, at.of(op.dlogits)};
      }));
    }
    return in_sequence(passes, (partials + op.batch) * sizeof(SoftmaxPart));
  }

  Kernel operator()(const Accumulate& op) const {
    return each(op.sum.count(), [=](const Addresses& at) {
      return AccumulateBody{at.of<StepState>(op.state), at.of(op.gradient), at.of(op.sum)};
    });
  }

  Kernel operator()(const TensorNorms& op) const {
    const Index pieces = op.piece_count();
    const Index lanes = pieces * LaneSquaresBody::lanes;
    const auto by_lane = [=](const Addresses& at) {
      return reinterpret_cast<float*>(scratch<double>(at) + pieces);
    };
    const Kernel squares = each(lanes, [=](const Addresses& at) {
      return LaneSquaresBody{pieces, at.of<Piece>(op.pieces), at.of(op.arena), by_lane(at)};
    });
    const Kernel fold = each(pieces, [=](const Addresses& at) {
      return FoldBody<const float*, double>{lanes, pieces, by_lane(at), scratch<double>(at)};
    });
    return in_sequence({squares, fold, each(op.norms.count(), op, norm_of_pieces)},
                       pieces * sizeof(double) + lanes * sizeof(float));
  }

  Kernel operator()(const BeginUpdate& op) const { return each(1, op, update_start); }

  Kernel operator()(const Update& op) const {
    return each(op.piece_count() * Piece::most,
                [=](const Addresses& at) { return UpdateBody{update_arrays(op, at)}; });
  }

 private:
  static constexpr Index fan_in = 64;

  template <class T>
  static T* scratch(const Addresses& at) {
    return reinterpret_cast<T*>(at.workspace);
  }

  template <class MakeBody>
  Kernel each(Index items, const MakeBody& make_body) const {
    return {0, [launcher = launcher_, items, make_body](const Addresses& at) -> Launch {
              return [launcher, items, body = make_body(at)] { launcher(Grid{items}, body); };
            }};
  }

  template <class AnyOp, class Body>
  Kernel each(Index items, const AnyOp& op, Body (*bind)(const AnyOp&, const Addresses&)) const {
    return each(items, [=](const Addresses& at) { return bind(op, at); });
  }

  /// A tree of folds, whose inner levels lie one after another in the workspace. Its leaves,
  /// `items_per_row` for each of `rows`, write rows as wide as `sums`.
  template <class Sum, class MakeLeaf>
  Kernel sum_tree(Index rows, const View& sums, Index items_per_row, MakeLeaf make_leaf) const {
    const Index width = sums.count();
    const auto level = [=](const Addresses& at, Index height, Index offset) {
      return height == 1 ? at.of<Sum>(sums) : scratch<Sum>(at) + offset;
    };
    std::vector<Kernel> levels{each(rows * items_per_row, [=](const Addresses& at) {
      return make_leaf(at, level(at, rows, 0));
    })};
    Index used = 0;
    for (; rows > 1; rows = divide_up(rows, fan_in)) {
      const Index fewer = divide_up(rows, fan_in);
      levels.push_back(each(fewer * width, [=](const Addresses& at) {
        return FoldBody<const Sum*, Sum>{rows * width, fewer * width, level(at, rows, used),
                                         level(at, fewer, used + rows * width)};
      }));
      used += rows * width;
    }
    return in_sequence(levels, used * sizeof(Sum));
  }

  Launcher launcher_;
};

}  // namespace lockstep::cuda
