#pragma once

#include "core/sampling.h"

namespace lockstep {

/// CutPictures, for one byte of the batch.
struct PictureCutter {
  Shape shape;
  Interpolation interpolation;
  bool reflects;
  const PictureCut* cuts;
  const std::uint8_t* pictures;
  std::uint8_t* pixels;

  /// The inputs of one output, along one direction.
  struct Taps {
    Range inputs;
    float lead = 0;  ///< From the output's middle to the first input's.
    float narrowing = 1;
  };

  LOCKSTEP_PORTABLE Taps taps(const AxisCut& axis, Index output) const {
    const Sampling& resized = axis.resized;
    Index place = axis.first + output;
    if (place < 0 || place >= resized.count) {
      if (!reflects) return {};
      place = place < 0 ? -place : 2 * Index{resized.count - 1} - place;
    }
    const Range inputs = resized.reach({place, place + 1}, axis.bounds, interpolation);
    return {inputs,
            static_cast<float>(static_cast<double>(inputs.begin) + 0.5 - resized.center(place)),
            1 / fmaxf(static_cast<float>(resized.step), 1)};
  }

  LOCKSTEP_PORTABLE float weight(const Taps& along, int tap) const {
    return filter_weight(interpolation,
                         fabsf(along.lead + static_cast<float>(tap)) * along.narrowing);
  }

  LOCKSTEP_PORTABLE void operator()(Index i) const {
    const PictureCut& cut = cuts[i / shape.size()];
    const Index x = i % shape.extent.width;
    const Index channel = i / shape.extent.area() % shape.channels;
    float sum = 0;
    float total = 0;
    if (cut.offset >= 0) {
      const Taps down = taps(cut.down, i / shape.extent.width % shape.extent.height);
      const Taps across = taps(cut.across, cut.mirrored ? shape.extent.width - 1 - x : x);
      const Index plane = cut.reversed_channels ? shape.channels - 1 - channel : channel;
      const std::uint8_t* row = pictures + cut.offset + plane * cut.picture.area() +
                                down.inputs.begin * cut.picture.width + across.inputs.begin;
      for (int y = 0; y < down.inputs.size(); ++y, row += cut.picture.width) {
        for (int tap = 0; tap < across.inputs.size(); ++tap) {
          const float share = weight(down, y) * weight(across, tap);
          sum += share * static_cast<float>(row[tap]);
          total += share;
        }
      }
    }
    pixels[i] =
        static_cast<std::uint8_t>(total == 0 ? 0 : fminf(fmaxf(rintf(sum / total), 0), 255));
  }
};

}  // namespace lockstep
