#pragma once

#include "runtime/backend.h"

// Direct convolution whose groups have few channels, as a depthwise one's do. oneDNN has fast code
// for only some of those. The weights are fp32, and the activations of any type.
namespace lockstep::cpu {

/// Whether these kernels can do the convolution, and should beat oneDNN at it.
bool is_narrow(const Convolution& conv);

Kernel prepare_narrow(const ConvForward& op);
Kernel prepare_narrow(const ConvBackwardData& op);
Kernel prepare_narrow(const ConvBackwardWeights& op);

}  // namespace lockstep::cpu
