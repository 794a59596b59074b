#pragma once

#include "data/pictures/codec.h"

namespace lockstep {

/// Reads JPEG and PNG files as a viewer shows them: upright, and with transparency over white.
class PictureDecoder {
 public:
  static constexpr Index most_pixels = 250'000'000;

  /// Part of a picture. It starts at (top, left) of the whole, and each of its pixels stands for
  /// `shrink` by `shrink`.
  struct Patch {
    Pixels pixels;
    Index top = 0;
    Index left = 0;
    int shrink = 1;
  };

  /// Reads only the header. `file` must outlive the decoding.
  Extent open(std::string_view file);
  /// Once per open. The patch covers `box`, is shrunk by at most `shrink`, and lasts until the
  /// next.
  Patch decode(Box box, int shrink, int channels);

 private:
  std::unique_ptr<PictureCodec> jpeg_ = make_jpeg_codec();
  std::unique_ptr<PictureCodec> png_ = make_png_codec();
  PictureCodec* codec_ = nullptr;
  Extent stored_;
  int orientation_ = 1;
  std::vector<std::uint8_t> storage_;
};

}  // namespace lockstep
