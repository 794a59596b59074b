#pragma once

#include <cstdint>
#include <vector>

#include "core/sampling.h"
#include "data/pictures/pixels.h"

namespace lockstep {

/// For each output, `width` weights for the inputs from its `first` on.
struct Taps {
  std::vector<int> first;
  std::vector<float> weights;
  int width = 0;

  void compute(const Sampling& sampling, int inputs, Interpolation interpolation);
};

/// Resizes with antialiasing: the filter widens with the step, as in Pillow and torchvision.
class Resampler {
 public:
  /// Writes the output in C, H, W order.
  void run(const Pixels& source, const Sampling& down, const Sampling& across,
           Interpolation interpolation, std::uint8_t* out);

 private:
  Taps down_;
  Taps across_;
  std::vector<std::uint8_t> interleaved_;
  std::vector<float> row_;
};

}  // namespace lockstep
