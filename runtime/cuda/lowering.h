#pragma once

#include <vector>

#include "runtime/conversions.h"
#include "runtime/cuda/bodies/channel.h"
#include "runtime/cuda/bodies/map.h"
#include "runtime/cuda/bodies/row.h"
#include "runtime/cuda/bodies/solver.h"
#include "runtime/cuda/bodies/window.h"
#include "runtime/cuda/grid.h"

namespace lockstep::cuda {

/// Turns ops into launches of bodies. A body is what one GPU thread does with one item. None uses
/// an atomic, and sums go in a fixed order, so results repeat exactly, and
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

  Kernel operator()(const CutPictures& op) const {
    return each(op.pixels.count(), op, picture_cutter);
  }

  Kernel operator()(const Pad& op) const {
    return map(op.y, op.y.count() / op.rows,
               [=]<class A>(A, const Addresses& at) { return PadBody<A>{padded_copy(op, at)}; });
  }

  Kernel operator()(const FoldNorm& op) const { return each(op.scale.count(), op, folded_filter); }

  Kernel operator()(const Cast& op) const {
    return map(op.x.type == DataType::float32 ? op.y : op.x, op.y.count(),
               [=]<class A>(A, const Addresses& at) {
                 return CastBody<A>{at.array(op.x), at.array(op.y)};
               });
  }

  /// Only what follows cuDNN's part.
  Kernel operator()(const ConvForward& op) const {
    if (!op.bias && !op.relu && !op.residual) return in_sequence({});
    return map(op.y, op.conv.out_channels, [=]<class A>(A, const Addresses& at) {
      return EpilogueBody<A>{op.conv.out_channels, op.relu, at.array(op.bias),
                             at.array(op.residual), at.array(op.y)};
    });
  }

  Kernel operator()(const Activate& op) const {
    return map(op.y, op.y.count(), [=]<class A>(A, const Addresses& at) {
      return ActivateBody<A>{op.activation, at.array(op.x), at.array(op.y)};
    });
  }

  Kernel operator()(const ActivateBackward& op) const {
    return map(op.dx, op.dx.count(), [=]<class A>(A, const Addresses& at) {
      return ActivateBackwardBody<A>{op.activation, at.array(op.kept), at.array(op.dy),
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
    return map(op.sum, op.sum.count(), [=]<class A>(A, const Addresses& at) {
      return AddBody<A>{op.relu, at.array(op.a), at.array(op.b), at.array(op.sum)};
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
    return map(op.y, op.pool.channels, [=]<class A>(A, const Addresses& at) {
      return PoolBody<A>{op.pool, at.array(op.x), at.array(op.y), at.of<WindowCell>(op.cells)};
    });
  }

  Kernel operator()(const PoolBackward& op) const {
    return map(op.dx, op.pool.channels, [=]<class A>(A, const Addresses& at) {
      return PoolBackwardBody<A>{op.pool, at.array(op.dy), at.of<WindowCell>(op.cells),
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
    constexpr Index short_enough = 512;
    if (op.rows() <= short_enough) {
      return fold(op.rows(), op.columns(), op.sums,
                  [=](const Addresses& at) { return at.array(op.x); });
    }
    return sums_by_channel<1>({{1, op.rows(), static_cast<int>(op.columns())}, {}, op.x, op.sums});
  }

  Kernel operator()(const ChannelSums& op) const {
    const auto with_dy = [&] {
      return op.more_dy ? sums_by_channel<3>(op) : sums_by_channel<2>(op);
    };
    Kernel sums = op.dy ? with_dy() : sums_by_channel<1>(op);
    if (!op.dweight && !op.dbias) return sums;
    return in_sequence({sums, each(op.layout.channels, op, affine_gradients)});
  }

  Kernel operator()(const NormFactors& op) const {
    return each(op.layout.channels, op, channel_factors);
  }

  Kernel operator()(const ChannelAffine& op) const {
    return op.residual ? affine<2>(op) : affine<1>(op);
  }

  Kernel operator()(const NormBackward& op) const {
    const Kernel values =
        by_channel(op.layout, op.dx.type, [=]<class A>(A, Tiling tiling, const Addresses& at) {
          return NormBackwardBody<A>{norm_slopes(op, at),
                                     tiling,
                                     {{at.array(op.x), at.array(op.dy)}},
                                     at.of<std::uint8_t>(op.mask),
                                     at.of(op.center),
                                     at.of(op.scale),
                                     at.array(op.dx)};
        });
    return in_sequence({each(op.layout.channels, op, norm_slopes), values},
                       2 * sizeof(float) * op.layout.channels);
  }

  Kernel operator()(const SoftmaxCrossEntropy& op) const {
    const Blocks blocks{divide_up(op.batch, CrossEntropyBody::rows_per_block)};
    return launch(blocks, [=](const Addresses& at) {
      return CrossEntropyBody{op.batch,
                              op.classes,
                              op.smoothing,
                              op.auxiliary,
                              loss_weight(op, at),
                              at.of(op.logits),
                              at.of<RowInfo>(op.rows),
                              at.of<Score>(op.scores),
                              at.of(op.dlogits)};
    });
  }

  Kernel operator()(const OutputLoss& op) const { return each(op.batch, op, row_loss); }
  Kernel operator()(const JoinViews& op) const { return each(op.batch, op, view_mean); }

  Kernel operator()(const ChannelSoftmax& op) const {
    return each(op.x.count() / op.channels, op, pixel_softmax);
  }

  Kernel operator()(const Unfold& op) const {
    return each(op.result().count(),
                [=](const Addresses& at) { return UnfoldedValue{unfolding(op, at)}; });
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
    using Fold = FoldBody<const float*, double>;
    const Kernel by_piece = launch(Fold::blocks(pieces), [=](const Addresses& at) {
      return Fold{LaneSquaresBody::lanes, pieces, pieces, by_lane(at), scratch<double>(at)};
    });
    return in_sequence({squares, by_piece, each(op.norms.count(), op, norm_of_pieces)},
                       pieces * sizeof(double) + lanes * sizeof(float));
  }

  Kernel operator()(const BeginUpdate& op) const { return each(1, op, update_start); }

  Kernel operator()(const Update& op) const {
    return with_wide(op.copy.type, [&]<class A>(A) {
      return each(op.piece_count() * UpdateBody<A>::items,
                  [=](const Addresses& at) { return UpdateBody<A>{update_arrays(op, at)}; });
    });
  }

 private:
  template <class T>
  static T* scratch(const Addresses& at) {
    return reinterpret_cast<T*>(at.workspace);
  }

  template <class Geometry, class MakeBody>
  Kernel launch(Geometry geometry, const MakeBody& make_body) const {
    return {0, [launcher = launcher_, geometry, make_body](const Addresses& at) -> Launch {
              return [launcher, geometry, body = make_body(at)] { launcher(geometry, body); };
            }};
  }

  template <class MakeBody>
  Kernel each(Index items, const MakeBody& make_body) const {
    return launch(Grid{items}, make_body);
  }

  template <class AnyOp, class Body>
  Kernel each(Index items, const AnyOp& op, Body (*bind)(const AnyOp&, const Addresses&)) const {
    return each(items, [=](const Addresses& at) { return bind(op, at); });
  }

  template <class Make>
  static Kernel with_wide(DataType type, const Make& make) {
    if (type == DataType::bfloat16) return make(Wide<DataType::bfloat16>());
    if (type == DataType::float16) return make(Wide<DataType::float16>());
    return make(Wide<DataType::float32>());
  }

  /// Wide if no item then straddles two runs of `run` values.
  template <class Make>
  static Kernel with_access(DataType type, Index run, const Make& make) {
    return run % 8 == 0 ? with_wide(type, make) : make(Narrow());
  }

  /// Covers `values` with the widest items.
  template <class MakeBody>
  Kernel map(const View& values, Index run, const MakeBody& make_body) const {
    return with_access(values.type, run, [&]<class A>(A access) {
      return each(values.count() / A::width,
                  [=](const Addresses& at) { return make_body(access, at); });
    });
  }

  /// Adds up the start of each of `rows` into `sums`, which are fp32 or fp64.
  template <class Find>
  Kernel fold(Index rows, Index stride, const View& sums, Find find) const {
    const auto into = [&]<class To>(To) {
      using Fold = FoldBody<std::invoke_result_t<Find, const Addresses&>, To>;
      return launch(Fold::blocks(sums.count()), [=](const Addresses& at) {
        return Fold{rows, stride, sums.count(), find(at), at.of<To>(sums)};
      });
    };
    return sums.type == DataType::float64 ? into(0.0) : into(0.0F);
  }

  /// Covers a batch with strips of the widest items.
  template <class MakeBody>
  Kernel by_channel(const ChannelLayout& layout, DataType type, const MakeBody& make_body) const {
    return with_access(type, layout.channels, [&]<class A>(A access) {
      const Tiling tiling(layout.pixels(), layout.channels, A::width, Grid::most_blocks, 4);
      return launch(tiling.grid(),
                    [=](const Addresses& at) { return make_body(access, tiling, at); });
    });
  }

  template <int operands>
  Kernel affine(const ChannelAffine& op) const {
    return by_channel(op.layout, op.y.type, [=]<class A>(A, Tiling tiling, const Addresses& at) {
      return AffineBody<A, operands>{op.layout,
                                     tiling,
                                     op.relu,
                                     at.of<StepState>(op.state),
                                     {{at.array(op.x), at.array(op.residual)}},
                                     at.of(op.center),
                                     at.of(op.scale),
                                     at.of(op.shift),
                                     at.array(op.y),
                                     at.of<std::uint8_t>(op.mask)};
    });
  }

  /// If `op.sums` has room for only one sum per channel, it gets the plain one.
  template <int operands>
  Kernel sums_by_channel(const ChannelSums& op) const {
    const Index channels = op.layout.channels;
    return with_access(op.x.type, channels, [&]<class A>(A) {
      // Enough blocks to fill a GPU, and few enough that their sums are soon added up.
      const Tiling tiling(op.layout.pixels(), channels, A::width, 1024, 8);
      const Kernel partial = launch(Blocks{tiling.blocks()}, [=](const Addresses& at) {
        return PartialSumsBody<A, operands>{
            op.layout,
            tiling,
            at.of<StepState>(op.state),
            scratch<double>(at),
            {{at.array(op.x), at.array(op.dy), at.array(op.more_dy)}},
            at.array(op.gated),
            at.of<std::uint8_t>(op.mask),
            at.of(op.center)};
      });
      return in_sequence(
          {partial, fold(tiling.groups, 2 * channels, op.sums, scratch<const double>)},
          2 * channels * tiling.groups * sizeof(double));
    });
  }

  Launcher launcher_;
};

}  // namespace lockstep::cuda
