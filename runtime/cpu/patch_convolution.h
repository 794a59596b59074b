#pragma once

#include "runtime/backend.h"

// The gradient of a convolution's weights as one matrix product, dy' by the input's patches. Below
// AVX-512, oneDNN reaches little more than half of its usual rate at it.
namespace lockstep::cpu {

bool patches_pay(const Convolution& conv);

Kernel prepare_patches(const ConvBackwardWeights& op);

/// How much a thread packs at a time: so many pixels, filters and taps.
struct PatchBlock {
  static constexpr Index pixels = 256;
  static constexpr Index filters = 96;
  static constexpr Index taps = 1024;
  static constexpr Index size = pixels * (filters + 16 + taps);
};

}  // namespace lockstep::cpu
