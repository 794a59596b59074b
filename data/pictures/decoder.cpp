#include "data/pictures/decoder.h"

#include <algorithm>
#include <bit>
#include <utility>

#include "core/text.h"

namespace lockstep {
namespace {

/// EXIF's orientation, from 1 to 8. A damaged block counts as upright, as it does for viewers.
int orientation_in(std::string_view tiff) {
  const bool little_endian = tiff.starts_with("II");
  const auto number = [&](std::size_t at, std::size_t width) {
    std::size_t value = 0;
    for (std::size_t i = 0; i < width && at + width <= tiff.size(); ++i) {
      value =
          value << 8U | static_cast<std::uint8_t>(tiff[at + (little_endian ? width - 1 - i : i)]);
    }
    return value;
  };
  constexpr std::size_t orientation_tag = 0x0112;
  constexpr std::size_t long_type = 4;
  const std::size_t directory = number(4, 4);
  for (std::size_t i = 0; i < number(directory, 2); ++i) {
    const std::size_t entry = directory + 2 + 12 * i;
    if (number(entry, 2) != orientation_tag) continue;
    const std::size_t value = number(entry + 8, number(entry + 2, 2) == long_type ? 4 : 2);
    return value >= 1 && value <= 8 ? static_cast<int>(value) : 1;
  }
  return 1;
}

/// One direction of the stored picture.
struct StoredAxis {
  StoredAxis(Range wanted, Index size, bool reversed, int shrink) {
    if (reversed) wanted = {size - wanted.end, size - wanted.begin};
    shrunk = {wanted.begin / shrink, divide_up<Index>(wanted.end, shrink)};
    shown_start = reversed ? size - shrunk.end * shrink : shrunk.begin * shrink;
  }

  Range shrunk;
  Index shown_start;
};

}  // namespace

std::string_view picture_format(std::string_view head) {
  using namespace std::string_view_literals;
  const auto has = [&](std::size_t at, std::string_view mark) {
    return head.size() >= at && head.substr(at).starts_with(mark);
  };
  if (has(0, "\xff\xd8\xff")) return "JPEG";
  if (has(0, "\x89PNG")) return "PNG";
  if (has(0, "GIF87a") || has(0, "GIF89a")) return "GIF";
  if (has(0, "BM") && has(6, "\0\0\0\0"sv)) return "BMP";
  if (has(0, "RIFF") && has(8, "WEBP")) return "WebP";
  if (has(0, "II*\0"sv) || has(0, "MM\0*"sv)) return "TIFF";
  if (has(4, "ftyphei") || has(4, "ftypmif1") || has(4, "ftypavif")) return "HEIF";
  return "";
}

Extent PictureDecoder::open(std::string_view file) {
  const std::string_view format = picture_format(file);
  if (file.empty()) throw BrokenPicture("is empty");
  if (format.empty()) throw BrokenPicture("is not a JPEG or PNG picture");
  if (format != "JPEG" && format != "PNG") {
    throw BrokenPicture("is a {} picture; convert it to JPEG or PNG", format);
  }
  codec_ = (format == "JPEG" ? jpeg_ : png_).get();
  const PictureCodec::Header header = codec_->open(file);
  stored_ = header.extent;
  if (stored_.area() > most_pixels) {
    throw BrokenPicture("is {}x{}, more than the limit of {} pixels", stored_.height, stored_.width,
                        with_commas(most_pixels));
  }
  orientation_ = orientation_in(header.exif);
  return orientation_ >= 5 ? Extent{stored_.width, stored_.height} : stored_;
}

PictureDecoder::Patch PictureDecoder::decode(Box box, int shrink, int channels) {
  shrink = static_cast<int>(std::bit_floor<unsigned>(std::clamp(shrink, 1, codec_->most_shrink())));
  // The shown picture is the stored one reversed along these directions, and then transposed.
  const auto among = [&](std::initializer_list<int> all) {
    return std::ranges::contains(all, orientation_);
  };
  const bool upside_down = among({3, 4, 6, 7});
  const bool mirrored = among({2, 3, 7, 8});
  const bool transposed = orientation_ >= 5;
  if (transposed) std::swap(box.rows, box.columns);
  const StoredAxis down(box.rows, stored_.height, upside_down, shrink);
  const StoredAxis across(box.columns, stored_.width, mirrored, shrink);

  Pixels pixels = codec_->decode({down.shrunk, across.shrunk}, shrink, channels, storage_);
  if (upside_down) pixels = pixels.upside_down();
  if (mirrored) pixels = pixels.mirrored();
  if (transposed) return {pixels.transposed(), across.shown_start, down.shown_start, shrink};
  return {pixels, down.shown_start, across.shown_start, shrink};
}

}  // namespace lockstep
