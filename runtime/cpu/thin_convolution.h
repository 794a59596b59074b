#pragma once

#include "runtime/backend.h"

// Direct convolution for inputs of few channels, where oneDNN reaches a fraction of its usual rate.
namespace lockstep::cpu {

/// Whether these kernels can do the convolution, and should beat oneDNN at it.
bool is_thin(const Convolution& conv);

Kernel prepare_thin(const ConvForward& op);
Kernel prepare_thin(const ConvBackwardWeights& op);

/// One thread's memory.
struct ThinScratch {
  static constexpr Index tile = 32;  ///< Two of the widest vectors.

  ThinScratch(const Convolution& conv, float* start)
      : stride(round_up<Index>(conv.out_channels, tile)),
        filters(start),
        band(filters + conv.taps() * stride),
        row(band + band_floats(conv)) {}

  static Index band_floats(const Convolution& conv) {
    const auto& [down, across] = conv.window;
    return (across.input + Index{2} * across.padding) * conv.in_channels * down.kernel;
  }

  static Index floats(const Convolution& conv) {
    const Index rows = conv.taps() + conv.window.x.output + 1;
    return rows * round_up<Index>(conv.out_channels, tile) + round_up(band_floats(conv), tile);
  }

  Index stride;
  float *filters, *band;
  float* row;  ///< Of y or dy.
};

}  // namespace lockstep::cpu
