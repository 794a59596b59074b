#pragma once

#include <cstdint>
#include <optional>

#include "core/random.h"
#include "data/augmentation.h"

namespace lockstep {

/// The random choices for one sample, in the distributions that torchvision uses.
class Draws {
 public:
  explicit Draws(Random stream) : stream_(stream) {}

  double uniform(double least = 0, double most = 1) {
    return least + (most - least) * stream_.uniform(counter_++);
  }
  bool chance(double probability) { return uniform() < probability; }
  /// From 0 to `most`, both included.
  Index up_to(Index most) { return stream_.bits(counter_++) % (most + 1); }
  double beta(double alpha);

  /// The first of ten tries that fits in `picture`, if one does.
  std::optional<Box> box(const RandomBox& rule, Extent picture);
  /// RandomResizedCrop's, which falls back on the largest central box of an allowed ratio.
  Box crop_box(const RandomBox& rule, Extent picture);
  /// CutMix's: `share` of the area about a random point, clipped to the picture.
  Box paste_box(double share, Extent picture);

 private:
  double log_gamma(double shape);

  Random stream_;
  std::uint32_t counter_ = 0;
};

}  // namespace lockstep
