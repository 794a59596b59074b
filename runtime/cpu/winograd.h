#pragma once

#include "runtime/backend.h"

// Winograd's method for 3x3 and 5x5 convolutions of stride 1. Activations may be bf16, but the
// arithmetic is in fp32. A tile of 4x4 outputs takes 36 or 64 products for each pair of channels,
// where the direct method takes 144 or 400.
namespace lockstep::cpu {

/// About what share of the direct method's time these kernels take; infinite if they cannot do the
/// convolution. `for_input` is the pass that gives the input's gradient.
double winograd_cost(const Convolution& conv, bool for_input);

std::size_t winograd_packed_bytes(const Convolution& conv);
Kernel prepare_winograd(const PackWeights& op);
Kernel prepare_winograd(const ConvForward& op);
Kernel prepare_winograd(const ConvBackwardData& op);
Kernel prepare_winograd(const ConvBackwardWeights& op);

}  // namespace lockstep::cpu
