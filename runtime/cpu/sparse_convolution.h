#pragma once

#include "runtime/backend.h"

// A convolution's backward passes that skip the zeros in dy. Below a 2x2 max pool three quarters
// of dy are zeros, which oneDNN multiplies like any other value.
namespace lockstep::cpu {

/// Whether these kernels can do the convolution, and should beat the dense ones at it.
bool sparse_pays(const Convolution& conv);

Kernel prepare_sparse(const ConvBackwardData& op);
Kernel prepare_sparse(const ConvBackwardWeights& op);

}  // namespace lockstep::cpu
