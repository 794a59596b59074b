#pragma once

#include <vector>

#include "data/pictures/decoder.h"
#include "data/pictures/resampler.h"
#include "data/record.h"

namespace lockstep {

/// Which part of a picture to take, and at what size. Nothing outside `bounds` is seen.
struct Cut {
  Box bounds;
  Sampling down;
  Sampling across;

  /// A `window` of what lies within `bounds`, once that is resized to `size`.
  static Cut of(const Box& bounds, const Box& size, const Box& window);
};

/// The size that torchvision's Resize gives: `resize` is the shorter side, or height and width.
Box resized_size(Extent picture, const std::vector<int>& resize);

/// The one path from a record to pixels, for creating, training and predicting. It decodes only the
/// part and the scale that a cut needs. Each thread has its own.
class Cutter {
 public:
  /// The picture's size. The record must outlive the cut. Both calls throw BrokenPicture.
  Extent open(const Record& record);
  /// Once per open. Writes in C, H, W order; an encoded picture comes out grey or RGB.
  void cut(const Cut& cut, int channels, Interpolation interpolation, std::uint8_t* out);

 private:
  Record record_;
  PictureDecoder decoder_;
  Resampler resampler_;
};

}  // namespace lockstep
