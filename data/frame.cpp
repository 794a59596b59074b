#include "data/frame.h"

#include <algorithm>
#include <cmath>

namespace lockstep {
namespace {

Placement placement_of(const Box& part, const Box& whole) {
  const auto share = [](Index amount, Range all) {
    return static_cast<float>(amount) / static_cast<float>(all.size());
  };
  return {share(part.rows.begin, whole.rows), share(part.columns.begin, whole.columns),
          share(part.rows.size(), whole.rows), share(part.columns.size(), whole.columns)};
}

/// The picture's size once resized. It grows further if it would not cover the input.
Box covering_size(Extent picture, Extent input, const Framing& framing) {
  if (framing.crops()) {
    const Box size = framing.keep_size ? Box::of(picture) : resized_size(picture, framing.resize);
    if (size.rows.end >= input.height && size.columns.end >= input.width) return size;
  }
  return {{0, std::max<Index>(input.height, Index{input.width} * picture.height / picture.width)},
          {0, std::max<Index>(input.width, Index{input.height} * picture.width / picture.height)}};
}

}  // namespace

PictureCut Frame::on_device(Index offset, Extent picture) const {
  const Cut whole = Cut::of(bounds, size, size);
  return {offset,
          picture,
          {bounds.rows, whole.down, window.rows.begin},
          {bounds.columns, whole.across, window.columns.begin}};
}

Frame choose_frame(const Preparation& preparation, Extent picture, int view, Draws draws) {
  const Augmentation& augmentation = preparation.augmentation;
  const Extent input = preparation.input.extent;
  if (augmentation.resized_crop.enabled) {
    const Box box = draws.crop_box(augmentation.resized_crop, picture);
    return {box, Box::of(input), Box::of(input), placement_of(box, Box::of(picture))};
  }
  const Box size = covering_size(picture, input, preparation.framing);
  const Index padding = augmentation.crop ? augmentation.padding : 0;
  const auto along = [&](Range all, Index wanted, bool far_corner) {
    const Index spare = all.size() - wanted;
    Index start = spare / 2;
    if (augmentation.crop) {
      start = draws.up_to(spare + 2 * padding) - padding;
    } else if (view != 0) {
      start = far_corner ? spare : 0;
    } else if (preparation.framing.rounding == Framing::Rounding::even) {
      start = std::llrint(static_cast<double>(spare) / 2);
    }
    return Range{start, start + wanted};
  };
  const Box window{along(size.rows, input.height, view > 2),
                   along(size.columns, input.width, view % 2 == 0)};
  return {Box::of(picture), size, window, placement_of(window, size)};
}

}  // namespace lockstep
