// A thread takes a block of tiles through all three stages while they are in cache: it transforms
// the inputs, multiplies a matrix for each point, and transforms the results back. The
// channels run along the vectors.
#include "runtime/cpu/winograd.h"

#include <cmath>

#include "runtime/cpu/onednn.h"
#include "runtime/cpu/winograd_plan.h"

// clang-format off
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "runtime/cpu/winograd.cpp"
#include <hwy/foreach_target.h>
#include "runtime/cpu/winograd_stages-inl.h"
// clang-format on

HWY_BEFORE_NAMESPACE();
namespace lockstep::cpu::HWY_NAMESPACE {
namespace {

void filters_loop(const Tiles& tiles, const float* weight, Range channels, float* out) {
  (tiles.kernel == 3 ? winograd::evaluate_filters<3>
                     : winograd::evaluate_filters<5>)(tiles, weight, channels, out);
}

template <int kernel, class T>
void convolve_tiles(const Tiles& tiles, const TileArrays<T>& all, Range own, Range own_channels,
                    const TileScratch& scratch, float* inputs) {
  float* outputs = scratch.outputs(inputs);
  const Index depth = tiles.in_channels;
  const Index row_step = round_up(depth, lanes);
  const bool transposed = tiles.form == Tiles::Form::transposed;
  for_each_part(own, scratch.block, true, [&](Range block) HWY_ATTR {
    if (transposed) {
      winograd::evaluate_gradients<kernel>(tiles, all.x, depth, block, depth, inputs,
                                           scratch.inputs_apart, row_step);
    } else {
      winograd::spread_inputs<kernel>(tiles, all.x, block, inputs, scratch.inputs_apart, row_step,
                                      panel);
    }
    for_each_part(own_channels, TileScratch::slice, false, [&](Range channels) HWY_ATTR {
      for (Index point = 0; point < tiles.points(); ++point) {
        multiply_panels({block.size(),
                         channels.size(),
                         depth,
                         {inputs + point * scratch.inputs_apart, row_step, 1},
                         all.filters + point * tiles.filters_apart() + channels.begin * depth,
                         depth * panel,
                         outputs + point * scratch.outputs_apart,
                         TileScratch::slice});
      }
      if (!transposed) {
        winograd::collect_outputs<kernel>(tiles, all, block, channels, outputs,
                                          scratch.outputs_apart);
      } else if constexpr (std::is_same_v<T, float>) {
        winograd::return_gradients<kernel>(tiles, all.y, block, channels, outputs,
                                           scratch.outputs_apart);
      }
    });
  });
}

/// Calls work(kernel, T{}) with the kernel's size as a constant, and the activations' type.
template <class Work>
HWY_INLINE void with_constants(const Tiles& tiles, DataType type, const Work& work) {
  const auto typed = [&](auto kernel) HWY_ATTR {
    type == DataType::float32 ? work(kernel, 0.0F) : work(kernel, hwy::bfloat16_t{});
  };
  tiles.kernel == 3 ? typed(std::integral_constant<int, 3>())
                    : typed(std::integral_constant<int, 5>());
}

void tiles_loop(const Tiles& tiles, const ConvForward& op, const Addresses& at,
                const float* filters, Range own, Range own_channels, const TileScratch& scratch) {
  with_constants(tiles, op.type(), [&]<class T>(auto kernel, T /*type*/) HWY_ATTR {
    const TileArrays<T> all{at.of<T>(op.x),        filters, at.of<T>(op.y), at.of(op.bias),
                            at.of<T>(op.residual), op.relu};
    for (Index group = 0; group < tiles.groups; ++group) {
      convolve_tiles<kernel>(tiles, all.of_group(tiles, group), own, own_channels, scratch,
                             at.scratch_floats());
    }
  });
}

template <int kernel, class T>
void sum_tiles(const Tiles& tiles, const T* x, const T* dy, float* dweight, Range own,
               Range own_filters, const TileScratch& scratch, float* inputs) {
  float* gradients = scratch.outputs(inputs);
  float* sums = scratch.sums(inputs);
  const Index panel_step = scratch.block * panel;
  for_each_part(own, scratch.block, true, [&](Range block) HWY_ATTR {
    winograd::spread_inputs<kernel>(tiles, x, block, inputs, scratch.inputs_apart, panel,
                                    panel_step);
    for_each_part(own_filters, TileScratch::slice, false, [&](Range filters) HWY_ATTR {
      winograd::evaluate_gradients<kernel>(tiles, dy + filters.begin, tiles.out_channels, block,
                                           filters.size(), gradients, scratch.outputs_apart,
                                           TileScratch::slice);
      for_each_part(
          {0, tiles.in_channels}, TileScratch::slice, false, [&](Range channels) HWY_ATTR {
            for (Index point = 0; point < tiles.points(); ++point) {
              multiply_panels(
                  {filters.size(),
                   channels.size(),
                   block.size(),
                   {gradients + point * scratch.outputs_apart, 1, TileScratch::slice},
                   inputs + point * scratch.inputs_apart + channels.begin * scratch.block,
                   panel_step,
                   sums + point * scratch.sums_apart,
                   TileScratch::slice});
            }
            winograd::collect_filters<kernel>(sums, scratch.sums_apart, filters, channels,
                                              tiles.in_channels, block.begin > own.begin, dweight);
          });
    });
  });
}

void tile_weights_loop(const Tiles& tiles, const ConvBackwardWeights& op, const Addresses& at,
                       float* dweight, Range own, Range own_filters, const TileScratch& scratch) {
  with_constants(tiles, op.type(), [&]<class T>(auto kernel, T /*type*/) HWY_ATTR {
    for (Index group = 0; group < tiles.groups; ++group) {
      sum_tiles<kernel>(tiles, at.of<T>(op.x) + group * tiles.in_channels,
                        at.of<T>(op.dy) + group * tiles.out_channels,
                        dweight + group * tiles.weights_size(), own, own_filters, scratch,
                        at.scratch_floats());
    }
  });
}

}  // namespace
}  // namespace lockstep::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace lockstep::cpu {

HWY_EXPORT(filters_loop);
HWY_EXPORT(tiles_loop);
HWY_EXPORT(tile_weights_loop);

namespace {

void transform_filters(const Tiles& tiles, const float* weight, Range channels, float* filters) {
  for (Index group = 0; group < tiles.groups; ++group) {
    HWY_DYNAMIC_DISPATCH(filters_loop)(tiles, weight + group * tiles.weights_size(), channels,
                                       filters + group * tiles.filters_size());
  }
}

void transform_filters(const Tiles& tiles, const float* weight, float* filters) {
  const Split split(1, 1, tiles.out_channels);
  run_parts(split.parts(),
            [&](int part) { transform_filters(tiles, weight, split.channels(part), filters); });
}

Kernel convolve(const Tiles& tiles, const ConvForward& op) {
  // A block must repay reading all the filters.
  const Index block = std::clamp<Index>(tiles.out_channels, 48, 144);
  const TileScratch scratch(tiles, block, false);
  const Split split(tiles.count(), block, tiles.out_channels, tiles.unit());
  const Index filters_size = op.packed ? 0 : tiles.groups * tiles.filters_size();
  // A thread with many tiles makes a few filters sooner than it gets them from other cores' caches.
  const bool apart = !op.packed && filters_size <= 1 << 17 && tiles.per_thread() >= 96;
  const Index shared_size = apart ? 0 : filters_size;
  const Index own_size = scratch.size() + filters_size - shared_size;
  return on_threads(shared_size, own_size, [=](const Addresses& at) {
    float* shared = op.packed ? at.of(op.packed) : reinterpret_cast<float*>(at.workspace);
    if (shared_size > 0) transform_filters(tiles, at.of(op.weight), shared);
    run_parts(split.parts(), [&](int part) {
      const Addresses own = at.seen_by(part);
      float* filters = apart ? own.scratch_floats() + scratch.size() : shared;
      if (apart) transform_filters(tiles, at.of(op.weight), split.channels(part), filters);
      HWY_DYNAMIC_DISPATCH(tiles_loop)(tiles, op, own, filters, split.items(part),
                                       split.channels(part), scratch);
    });
  });
}

}  // namespace

double winograd_cost(const Convolution& conv, bool for_input) {
  const auto& [y, x] = conv.window;
  const Index channels = std::min(conv.in_channels, conv.out_channels) / conv.groups;
  const Tiles tiles = for_input ? Tiles::backward(conv) : Tiles::forward(conv);
  if (y.dilation != 1 || x.dilation != 1 || y.stride != 1 || x.stride != 1 ||
      y.kernel != x.kernel || (y.kernel != 3 && y.kernel != 5) || channels < 16 ||
      tiles.count() < 16) {
    return HUGE_VAL;
  }
  // Tiles that stick out of a small picture waste their products, and few channels leave the
  // transforms much of the time.
  const Index direct = conv.pixels() * conv.window.kernel().area();
  return static_cast<double>(tiles.points() * tiles.count()) / static_cast<double>(direct) *
         (1.15 + 24 / static_cast<double>(channels));
}

std::size_t winograd_packed_bytes(const Convolution& conv) {
  return conv.groups * Tiles::forward(conv).filters_size() * sizeof(float);
}

Kernel prepare_winograd(const PackWeights& op) {
  return on_threads(0, 0, [reader = op.reader](const Addresses& at) {
    transform_filters(Tiles::forward(reader.conv), at.of(reader.weight), at.of(reader.packed));
  });
}

Kernel prepare_winograd(const ConvForward& op) { return convolve(Tiles::forward(op.conv), op); }

Kernel prepare_winograd(const ConvBackwardData& op) {
  const Tiles tiles = Tiles::backward(op.conv);
  // Its tiles add to dx, which in 16 bits would round each time.
  if (tiles.form == Tiles::Form::transposed && op.type() != DataType::float32)
    return through_fp32(op);
  return convolve(tiles, {op.conv, false, op.dy, op.weight, {}, op.dx});
}

Kernel prepare_winograd(const ConvBackwardWeights& op) {
  const Tiles tiles = Tiles::forward(op.conv);
  // A block must repay transforming the filters back.
  const TileScratch scratch(tiles, std::clamp<Index>(3 * tiles.in_channels, 72, 192), true);
  const Split split(tiles.count(), scratch.block, tiles.out_channels);
  return summed_over_parts(
      op.dweight, split.item_parts, scratch.size(), [=](const Addresses& at, const auto& partial) {
        run_parts(split.parts(), [&](int part) {
          HWY_DYNAMIC_DISPATCH(tile_weights_loop)(tiles, op, at.seen_by(part),
                                                  partial(part / split.channel_parts),
                                                  split.items(part), split.channels(part), scratch);
        });
      });
}

}  // namespace lockstep::cpu
#endif
