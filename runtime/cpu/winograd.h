#pragma once

#include "runtime/backend.h"

// Winograd's method for 3x3 and 5x5 convolutions of stride 1, in fp32. A tile of 4x4 or 2x2 outputs
// takes 36 products for each pair of channels, where the direct method takes 144 or 100.
namespace lockstep::cpu {

/// Whether these kernels can do the convolution, and have enough work to repay their transforms.
bool winograd_pays(const Convolution& conv);

std::size_t winograd_packed_bytes(const Convolution& conv);
Kernel prepare_winograd(const PackWeights& op);
Kernel prepare_winograd(const ConvForward& op);
Kernel prepare_winograd(const ConvBackwardData& op);
Kernel prepare_winograd(const ConvBackwardWeights& op);

}  // namespace lockstep::cpu
