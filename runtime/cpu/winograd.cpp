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
#include "runtime/cpu/blocks-inl.h"
#include "runtime/cpu/products-inl.h"
#include "runtime/cpu/winograd_transforms-inl.h"
// clang-format on

HWY_BEFORE_NAMESPACE();
namespace lockstep::cpu::HWY_NAMESPACE {
namespace {

using winograd::Collect;
using winograd::Evaluate;
using winograd::Return;
using winograd::Spread;
using winograd::transform;

constexpr int side = Tiles::side;
template <int kernel>
constexpr int span_of = side + kernel - 1;

/// Where a tile lies in an NHWC array.
struct Patch {
  Patch(const Tiles& tiles, Index tile, Extent picture, Extent padding, Index group_channels)
      : top(tile / tiles.across() % tiles.down() * side - padding.height),
        left(tile % tiles.across() * side - padding.width),
        extent(picture),
        channels(tiles.groups * group_channels),
        corner(
            ((tile / tiles.across() / tiles.down() * extent.height + top) * extent.width + left) *
            channels) {}

  bool has(int row, int column) const {
    return top + row >= 0 && top + row < extent.height && left + column >= 0 &&
           left + column < extent.width;
  }
  Index at(int row, int column) const {
    return corner + (Index{row} * extent.width + column) * channels;
  }

  Index top, left;
  Extent extent;
  Index channels, corner;
};

/// Transforms some channels of one tile. A point's values go `apart` from the last one's, and each
/// panel of channels `panel_step` from the last.
template <class Transform, class T>
HWY_INLINE void transform_tile(const T* array, const Patch patch, Index channels, float* out,
                               Index apart, Index panel_step) {
  const auto run = [=](auto inside) HWY_ATTR {
    for_each_chunk({0, channels}, [=](auto chunk) HWY_ATTR {
      float* to = out + chunk.offset / panel * panel_step + chunk.offset % panel;
      transform<Transform>(
          [=](int row, int column) HWY_ATTR {
            return inside || patch.has(row, column) ? chunk.load(array + patch.at(row, column))
                                                    : hn::Zero(floats);
          },
          [=](int row, int column, Vector value)
              HWY_ATTR { hn::Store(value, floats, to + (row * Transform::to + column) * apart); });
    });
  };
  if (patch.has(0, 0) && patch.has(Transform::from - 1, Transform::from - 1)) {
    run(std::true_type());
  } else {
    run(std::false_type());
  }
}

template <int kernel, class T>
HWY_NOINLINE void spread_inputs(const Tiles& tiles, const T* x, Range block, float* out,
                                Index apart, Index tile_step, Index panel_step) {
  for (Index tile = block.begin; tile < block.end; ++tile, out += tile_step) {
    transform_tile<Spread<span_of<kernel>>>(
        x, {tiles, tile, tiles.input, tiles.padding, tiles.in_channels}, tiles.in_channels, out,
        apart, panel_step);
  }
}

/// Of some channels of a picture that the tiles cover, which has `depth` in each group.
template <int kernel, class T>
HWY_NOINLINE void evaluate_gradients(const Tiles& tiles, const T* dy, Index depth, Range block,
                                     Index channels, float* out, Index apart, Index tile_step) {
  for (Index tile = block.begin; tile < block.end; ++tile, out += tile_step) {
    transform_tile<Evaluate<span_of<kernel>, side, false>>(
        dy, {tiles, tile, tiles.covered(), {0, 0}, depth}, channels, out, apart, panel);
  }
}

/// For each point, a matrix of input by output channels, in panels.
template <int kernel>
void evaluate_filters(const Tiles& tiles, const float* weight, Range channels, float* out) {
  constexpr Index taps = Index{kernel} * kernel;
  constexpr Index few = 16;
  // Weights are [out, tap, in] of the forward pass. Backward swaps the two.
  const bool backward = tiles.form != Tiles::Form::forward;
  const Index depth = backward ? tiles.out_channels : tiles.in_channels;
  const Index apart = tiles.filters_apart();
  HWY_ALIGN std::array<float, few * taps * panel> gathered{};
  for (Index column = channels.begin; column < channels.end; column += panel) {
    const Index width = std::min(panel, channels.end - column);
    for (Index first = 0; first < tiles.in_channels; first += few) {
      const Index count = std::min(few, tiles.in_channels - first);
      for (Index i = 0; backward && i < count * taps; ++i) {
        const Index tap = tiles.form == Tiles::Form::turned ? taps - 1 - i % taps : i % taps;
        const float* from = weight + ((first + i / taps) * taps + tap) * depth + column;
        for_each_chunk({0, width}, [&](auto chunk) HWY_ATTR {
          chunk.store(chunk.load(from), &gathered[i * panel]);
        });
      }
      for (Index tap = 0; !backward && tap < taps; ++tap) {
        transpose(weight + (column * taps + tap) * depth + first, taps * depth, width, count,
                  {&gathered[tap * panel], taps * panel});
      }
      for (Index i = 0; i < count * panel; i += lanes) {
        const float* from = &gathered[i / panel * taps * panel + i % panel];
        float* to = out + column * tiles.in_channels + first * panel + i;
        transform<Evaluate<span_of<kernel>, kernel, true>>(
            [=](int y, int x)
                HWY_ATTR { return hn::Load(floats, from + (y * kernel + x) * panel); },
            [=](int y, int x, Vector value)
                HWY_ATTR { hn::Store(value, floats, to + (y * span_of<kernel> + x) * apart); });
      }
    }
  }
}

template <int kernel, class T>
HWY_NOINLINE void collect_outputs(const Tiles& tiles, const TileArrays<T> all, Range block,
                                  Range channels, const float* from, Index apart) {
  for (Index tile = block.begin; tile < block.end; ++tile, from += TileScratch::slice) {
    const Patch patch(tiles, tile, tiles.output, {0, 0}, tiles.out_channels);
    const bool inside = patch.has(side - 1, side - 1);
    cover_with_chunks(channels.size(), [=](auto chunk) HWY_ATTR {
      const Vector bias = chunk.load_or_zero(all.bias, channels.begin);
      transform<Collect<span_of<kernel>, side, false>>(
          [=](int row, int column)
              HWY_ATTR { return chunk.load(from + (row * span_of<kernel> + column) * apart); },
          [=](int row, int column, Vector value) HWY_ATTR {
            if (!inside && !patch.has(row, column)) return;
            const Index at = patch.at(row, column) + channels.begin;
            chunk.store(rectified(all.relu, value + bias + chunk.load_or_zero(all.residual, at)),
                        all.y + at);
          });
    });
  }
}

/// The tiles of a sample must come in order, since the first to reach a pixel sets it.
template <int kernel>
HWY_NOINLINE void return_gradients(const Tiles& tiles, float* dx, Range block, Range channels,
                                   const float* from, Index apart) {
  constexpr int span = span_of<kernel>;
  for (Index tile = block.begin; tile < block.end; ++tile, from += TileScratch::slice) {
    const Patch patch(tiles, tile, tiles.output, tiles.padding, tiles.out_channels);
    const int old_rows = patch.top > -tiles.padding.height ? kernel - 1 : 0;
    const int old_columns = patch.left > -tiles.padding.width ? kernel - 1 : 0;
    const bool inside = patch.has(0, 0) && patch.has(span - 1, span - 1);
    for_each_chunk({0, channels.size()}, [=](auto chunk) HWY_ATTR {
      transform<Return<span>>(
          [=](int row, int column) HWY_ATTR {
            return hn::Load(floats, from + chunk.offset + (row * span + column) * apart);
          },
          [=](int row, int column, Vector value) HWY_ATTR {
            if (!inside && !patch.has(row, column)) return;
            float* to = dx + patch.at(row, column) + channels.begin;
            chunk.store(row < old_rows || column < old_columns ? chunk.load(to) + value : value,
                        to);
          });
    });
  }
}

void filters_loop(const Tiles& tiles, const float* weight, Range channels, float* out) {
  (tiles.kernel == 3 ? evaluate_filters<3> : evaluate_filters<5>)(tiles, weight, channels, out);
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
      evaluate_gradients<kernel>(tiles, all.x, depth, block, depth, inputs, scratch.inputs_apart,
                                 row_step);
    } else {
      spread_inputs<kernel>(tiles, all.x, block, inputs, scratch.inputs_apart, row_step, panel);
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
        collect_outputs<kernel>(tiles, all, block, channels, outputs, scratch.outputs_apart);
      } else if constexpr (std::is_same_v<T, float>) {
        return_gradients<kernel>(tiles, all.y, block, channels, outputs, scratch.outputs_apart);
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

template <int kernel>
HWY_NOINLINE void collect_filters(const float* from, Index apart, Range filters, Range channels,
                                  Index depth, bool adds, float* dweight) {
  for (Index filter = filters.begin; filter < filters.end; ++filter, from += TileScratch::slice) {
    for_each_chunk(channels, [=](auto chunk) HWY_ATTR {
      transform<Collect<span_of<kernel>, kernel, true>>(
          [=](int y, int x) HWY_ATTR {
            return chunk.load(from - channels.begin + (y * span_of<kernel> + x) * apart);
          },
          [=](int y, int x, Vector value) HWY_ATTR {
            float* to = dweight + ((filter * kernel + y) * kernel + x) * depth;
            chunk.store(adds ? chunk.load(to) + value : value, to);
          });
    });
  }
}

template <int kernel, class T>
void sum_tiles(const Tiles& tiles, const T* x, const T* dy, float* dweight, Range own,
               Range own_filters, const TileScratch& scratch, float* inputs) {
  float* gradients = scratch.outputs(inputs);
  float* sums = scratch.sums(inputs);

  const Index panel_step = scratch.block * panel;
  for_each_part(own, scratch.block, true, [&](Range block) HWY_ATTR {
    spread_inputs<kernel>(tiles, x, block, inputs, scratch.inputs_apart, panel, panel_step);
    for_each_part(own_filters, TileScratch::slice, false, [&](Range filters) HWY_ATTR {
      evaluate_gradients<kernel>(tiles, dy + filters.begin, tiles.out_channels, block,
                                 filters.size(), gradients, scratch.outputs_apart,
                                 TileScratch::slice);
      for_each_part({0, tiles.in_channels}, TileScratch::slice, false,
                    [&](Range channels) HWY_ATTR {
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
                      collect_filters<kernel>(sums, scratch.sums_apart, filters, channels,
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
