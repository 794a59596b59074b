#pragma once

#include <cstdint>
#include <vector>

#include "data/pictures/pixels.h"

namespace lockstep {

enum class Interpolation : std::uint8_t { bilinear, bicubic };

/// Along one direction, `count` outputs of `step` inputs each, from `start`.
struct Sampling {
  double start = 0;
  double step = 1;
  int count = 1;

  /// Each output is then just one input.
  bool copies() const {
    return step == 1 && start == static_cast<double>(static_cast<Index>(start));
  }
  /// The inputs within `bounds` that a range of the outputs draws on.
  Range reach(Range outputs, Range bounds, Interpolation interpolation) const;
};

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
