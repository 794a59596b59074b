#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "core/error.h"
#include "data/pictures/pixels.h"

namespace lockstep {

/// Why a picture cannot be read, for the caller to put the picture's name before.
class BrokenPicture : public InputError {
 public:
  using InputError::InputError;
};

/// The format that a file's first bytes announce, such as "JPEG" or "GIF"; empty for any other
/// file.
std::string_view picture_format(std::string_view head);

/// One file format. It works in the picture's stored orientation, and throws BrokenPicture.
class PictureCodec {
 public:
  struct Header {
    Extent extent;
    std::string_view exif;  ///< From its TIFF header on; it may be empty.
  };

  virtual ~PictureCodec() = default;

  /// `file` must outlive the decoding.
  virtual Header open(std::string_view file) = 0;
  /// The most that decode can shrink by; any lower power of two works too.
  virtual int most_shrink() const = 0;
  /// Once per open. Gives `box` of the shrunk picture, grey or RGB, in `storage`.
  virtual Pixels decode(const Box& box, int shrink, int channels,
                        std::vector<std::uint8_t>& storage) = 0;
};

std::unique_ptr<PictureCodec> make_jpeg_codec();
std::unique_ptr<PictureCodec> make_png_codec();

/// Of interleaved grey or RGB pixels.
std::string encode_jpeg(const Pixels& pixels, int quality);
std::string encode_png(const Pixels& pixels);

/// Turns each group of four bytes into grey or RGB, in place. `colour(group, c)` gives channel c.
template <class Colour>
void pack_pixels(std::uint8_t* bytes, Index count, int channels, const Colour& colour) {
  for (Index i = 0; i < count; ++i) {
    const std::uint8_t* group = bytes + 4 * i;
    const std::uint8_t red = colour(group, 0);
    const std::uint8_t green = colour(group, 1);
    const std::uint8_t blue = colour(group, 2);
    std::uint8_t* out = bytes + channels * i;
    out[0] = channels == 1 ? luma(red, green, blue) : red;
    if (channels == 3) {
      out[1] = green;
      out[2] = blue;
    }
  }
}

}  // namespace lockstep
