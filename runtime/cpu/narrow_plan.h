#pragma once

#include <algorithm>
#include <cstdint>
#include <utility>
#include <vector>

#include "runtime/ops.h"

// How narrow_convolution.cpp lays out its memory. Sizes are in floats.
namespace lockstep::cpu {

/// Input rows pass through a ring. There a row has a strip for each vector of output channels and
/// each input channel of a group, whose lanes hold that channel of their own groups. A strip has
/// its padding, and its columns are sorted by their remainder of the stride, so that what one tap
/// gives to neighbouring outputs lies together.
struct NarrowPlan {
  static constexpr int tile = 8;  ///< The pixels of a row that the registers hold.
  static constexpr int tallest_filter = 64;

  /// Backward data is a convolution of stride 1 with the filters `turned` over, on a dy whose
  /// pixels are spaced out with zeros.
  NarrowPlan(const Convolution& conv, bool is_turned, Index vector_lanes)
      : turned(is_turned),
        lanes(vector_lanes),
        batch(conv.batch),
        down(axis_of(conv.window.y)),
        across(axis_of(conv.window.x)),
        row_spacing(turned ? conv.window.y.stride : 1),
        in_channels(turned ? conv.out_channels : conv.in_channels),
        out_channels(turned ? conv.in_channels : conv.out_channels),
        depth(in_channels / conv.groups),
        group_outputs(out_channels / conv.groups),
        slots(std::min<Index>(divide_up(down.reach(), row_spacing), down.input)) {
    const Index stride = across.stride;
    const Index phase = round_up<Index>(across.output, tile) + (across.reach() - 1) / stride;
    const auto place = [&](Index column) {
      return (column % stride * phase + column / stride) * lanes;
    };
    const Index unused = stride * phase * lanes;
    strip = unused + lanes;
    for (Index x = 0; x < across.input; ++x) {
      const Index column = x * (turned ? conv.window.x.stride : 1) + across.padding;
      places.push_back(column >= 0 && column < stride * phase ? place(column) : unused);
    }
    for (Index i = 0; i < across.kernel * depth; ++i) {
      taps.push_back(i % depth * strip + place(i / depth * across.dilation));
    }
    for (Index c = 0; c < padded_channels(); ++c) {
      sources.push_back(
          static_cast<std::int32_t>(std::min(c, out_channels - 1) / group_outputs * depth));
    }
  }

  Index padded_channels() const { return round_up(out_channels, lanes); }
  Index filter_size() const { return down.kernel * std::ssize(taps); }
  Index line_size() const { return across.input * in_channels; }
  Index row_size() const { return padded_channels() / lanes * depth * strip; }

  /// A thread's scratch has the filters, as [vector, tap, lane], then the ring, then an input row.
  Index ring_start() const { return padded_channels() * filter_size(); }
  Index line_start() const { return ring_start() + slots * row_size(); }
  Index scratch_size() const { return line_start() + line_size() + lanes; }

  bool turned;
  Index lanes, batch;
  Axis down, across;
  Index row_spacing;
  Index in_channels, out_channels;
  Index depth, group_outputs;  ///< A group's input and output channels.
  Index slots, strip = 0;
  std::vector<Index> places{};          ///< Of each input column in a strip.
  std::vector<Index> taps{};            ///< Of one row of a filter, from a vector's first strip.
  std::vector<std::int32_t> sources{};  ///< The first input channel of each output's group.

 private:
  Axis axis_of(Axis axis) const {
    if (!turned) return axis;
    std::swap(axis.input, axis.output);
    axis.padding = static_cast<int>(axis.reach()) - 1 - axis.padding;
    axis.stride = 1;
    return axis;
  }
};

}  // namespace lockstep::cpu
