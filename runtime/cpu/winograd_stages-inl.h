// Takes pictures and filters to Winograd's points, and back. Highway includes it once per
// instruction set, hence the toggle.
#if defined(LOCKSTEP_WINOGRAD_STAGES_INL) == defined(HWY_TARGET_TOGGLE)
#ifdef LOCKSTEP_WINOGRAD_STAGES_INL
#undef LOCKSTEP_WINOGRAD_STAGES_INL
#else
#define LOCKSTEP_WINOGRAD_STAGES_INL
#endif

#include "runtime/cpu/blocks-inl.h"
#include "runtime/cpu/products-inl.h"
#include "runtime/cpu/winograd_plan.h"
#include "runtime/cpu/winograd_transforms-inl.h"

HWY_BEFORE_NAMESPACE();
namespace lockstep::cpu::HWY_NAMESPACE::winograd {

inline constexpr int side = Tiles::side;
template <int kernel>
inline constexpr int span_of = side + kernel - 1;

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

}  // namespace lockstep::cpu::HWY_NAMESPACE::winograd
HWY_AFTER_NAMESPACE();

#endif
