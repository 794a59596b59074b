#pragma once

#include <vector>

#include "core/portable.h"
#include "data/create/listing.h"

namespace lockstep {

struct PictureStorage {
  std::vector<int> resize;  ///< Empty, the shorter side, or height and width.
  bool raw = false;
  bool grey = false;
  int quality = 95;  ///< Of a JPEG that has to be encoded again.
  bool skip_broken = false;
  int threads = 0;
};

/// Makes a dataset of the pictures, each of which is decoded to prove it sound. One that needs no
/// change keeps its file's bytes. Returns how many it holds.
Index create_from_pictures(const Path& out, const Listing& listing, const PictureStorage& storage,
                           Console& console);

}  // namespace lockstep
