#pragma once

#include "core/row_info.h"
#include "data/draws.h"
#include "data/pictures/cutter.h"
#include "data/preparation.h"

namespace lockstep {

/// The part of a picture within `bounds` is resized to `size`, of which the input is a `window`.
struct Frame {
  Box bounds, size, window;
  Placement placement;

  /// For a device, from a picture that starts at `offset`.
  PictureCut on_device(Index offset, Extent picture) const;
};

/// `view` is the centre or, from 1 to 4, a corner. A random crop takes no notice of it.
Frame choose_frame(const Preparation& preparation, Extent picture, int view, Draws draws);

}  // namespace lockstep
