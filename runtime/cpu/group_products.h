#pragma once

#include "runtime/cpu/kernels.h"

// A grouped convolution of a single pixel, which a local layer is, as a matrix product per group.
// oneDNN's convolutions would take it a sample at a time.
namespace lockstep::cpu {

bool is_group_products(const Convolution& conv);

Kernel prepare_group_products(const ConvForward& op);
Kernel prepare_group_products(const ConvBackwardData& op);
Kernel prepare_group_products(const ConvBackwardWeights& op);

}  // namespace lockstep::cpu
