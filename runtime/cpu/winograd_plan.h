#pragma once

#include <algorithm>
#include <cstdint>
#include <utility>

#include "runtime/cpu/split.h"

// How winograd.cpp cuts up its work and lays out its memory. Sizes are in floats.
namespace lockstep::cpu {

/// A convolution of stride 1 as tiles.
struct Tiles {
  static constexpr int side = 4;  ///< Of a tile, without the margin that the filters reach into.

  /// Backward data is a convolution with the filters turned over, whose tiles cover dx. It is also
  /// the transpose of forward, whose tiles cover dy, and add their margins to each other's results.
  enum class Form : std::uint8_t { forward, turned, transposed };

  int batch;
  int kernel;
  Extent input, output, padding;
  Index groups;
  Index in_channels, out_channels;  ///< Of one group.
  Form form;

  static Tiles forward(const Convolution& conv) {
    const Window& w = conv.window;
    return {conv.batch,
            w.y.kernel,
            w.input(),
            w.output(),
            {w.y.padding, w.x.padding},
            conv.groups,
            conv.in_channels / conv.groups,
            conv.out_channels / conv.groups,
            Form::forward};
  }

  /// In the form that leaves a thread fewer tiles. Without padding, dy is smaller than dx.
  static Tiles backward(const Convolution& conv) {
    Tiles transposed = forward(conv);
    std::swap(transposed.input, transposed.output);
    std::swap(transposed.in_channels, transposed.out_channels);
    transposed.form = Form::transposed;
    Tiles turned = transposed;
    turned.form = Form::turned;
    turned.padding = {turned.kernel - 1 - turned.padding.height,
                      turned.kernel - 1 - turned.padding.width};
    return transposed.per_thread() < turned.per_thread() ? transposed : turned;
  }

  Index points() const { return Index{side + kernel - 1} * (side + kernel - 1); }
  Extent covered() const { return form == Form::transposed ? input : output; }
  Index down() const { return divide_up(covered().height, side); }
  Index across() const { return divide_up(covered().width, side); }
  Index count() const { return batch * down() * across(); }

  /// So many tiles must be one thread's.
  Index unit() const { return form == Form::transposed ? down() * across() : 1; }
  Index per_thread() const {
    return divide_up<Index>(count() / unit(), omp_get_max_threads()) * unit();
  }

  /// The distance between the matrices of two points. An odd number of cache lines keeps the
  /// values of a tile out of each other's sets.
  static Index apart(Index size) { return (divide_up<Index>(size, 16) | 1) * 16; }
  static Index padded(Index channels) { return round_up(channels, widest_panel); }

  Index filters_apart() const { return apart(in_channels * padded(out_channels)); }
  /// Of one group, transformed and as they are stored.
  Index filters_size() const { return points() * filters_apart(); }
  Index weights_size() const { return in_channels * out_channels * kernel * kernel; }
};

/// What a pass reads and writes, with activations of type T. All but the first three may be null.
template <class T>
struct TileArrays {
  const T* x;
  const float* filters;
  T* y;
  const float* bias = nullptr;
  const T* residual = nullptr;
  bool relu = false;

  TileArrays of_group(const Tiles& tiles, Index group) const {
    const auto outputs = [&](auto* all) {
      return all != nullptr ? all + group * tiles.out_channels : all;
    };
    return {x + group * tiles.in_channels,
            filters + group * tiles.filters_size(),
            outputs(y),
            outputs(bias),
            outputs(residual),
            relu};
  }
};

/// One thread's memory: a block of transformed input tiles, and a slice of the channels of their
/// outputs. The weights' gradient also has a patch of its own, before it is transformed back.
struct TileScratch {
  static constexpr Index slice = 64;

  Index points, block;
  Index inputs_apart, outputs_apart, sums_apart;

  TileScratch(const Tiles& tiles, Index tiles_per_block, bool for_weights)
      : points(tiles.points()),
        block(std::min(tiles_per_block, tiles.count())),
        inputs_apart(Tiles::apart(block * Tiles::padded(tiles.in_channels))),
        outputs_apart(Tiles::apart(block * slice)),
        sums_apart(for_weights ? Tiles::apart(slice * slice) : 0) {}

  Index size() const { return points * (inputs_apart + outputs_apart + sums_apart); }
  float* outputs(float* start) const { return start + points * inputs_apart; }
  float* sums(float* start) const { return outputs(start) + points * outputs_apart; }
};

}  // namespace lockstep::cpu
