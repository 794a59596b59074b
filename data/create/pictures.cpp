#include "data/create/pictures.h"

#include <algorithm>
#include <deque>
#include <future>

#include "core/meter.h"
#include "core/text.h"
#include "data/dataset_writer.h"
#include "data/picture_files.h"
#include "data/pictures/cutter.h"

namespace lockstep {
namespace {

struct Converted {
  Shape shape;
  std::string bytes;
  std::string fault;  ///< If it is not empty, there is no record.
};

class Converter {
 public:
  explicit Converter(const PictureStorage& storage) : storage_(storage) {}

  Converted convert(const std::string& path) {
    try {
      return convert_file(read_file(path, PictureFiles::most_file_bytes));
    } catch (const BrokenPicture& broken) {
      return {{}, "", fmt::format("{}: it {}", path, broken.what())};
    } catch (const InputError& unreadable) {
      return {{}, "", unreadable.what()};
    }
  }

 private:
  Converted convert_file(std::string file) {
    const Extent picture =
        cutter_.open({.shape = {}, .pixels = std::as_bytes(std::span(file)), .encoded = true});
    const Box size =
        storage_.resize.empty() ? Box::of(picture) : resized_size(picture, storage_.resize);
    if (size.rows.size() * size.columns.size() > PictureDecoder::most_pixels) {
      throw BrokenPicture("is {}x{}, which --resize would take past the limit of {} pixels",
                          picture.height, picture.width, with_commas(PictureDecoder::most_pixels));
    }
    if (!storage_.raw && !storage_.grey && size.extent() == picture) {
      // At the smallest scale, which still reads every byte.
      checker_.decode(Box::of(checker_.open(file)), 8, 1);
      return {{}, std::move(file), ""};
    }

    const Shape shape{storage_.grey ? 1 : 3, size.extent()};
    std::string planes(shape.size(), 0);
    auto* bytes = reinterpret_cast<std::uint8_t*>(planes.data());
    cutter_.cut(Cut::of(Box::of(picture), size, size), shape.channels, Interpolation::bilinear,
                bytes);
    if (storage_.raw) return {shape, std::move(planes), ""};
    const Pixels pixels = Pixels::planar(bytes, shape).as_interleaved(interleaved_);
    const bool lossless = picture_format(file) == "PNG";
    return {{}, lossless ? encode_png(pixels) : encode_jpeg(pixels, storage_.quality), ""};
  }

  const PictureStorage& storage_;
  Cutter cutter_;
  PictureDecoder checker_;
  std::vector<std::uint8_t> interleaved_;
};

/// The end of a path: its folder and its name.
std::string short_name(const Path& path) { return path.parent_path().filename() / path.filename(); }

}  // namespace

Index create_from_pictures(const Path& out, const Listing& listing, const PictureStorage& storage,
                           Console& console) {
  DatasetWriter writer(
      out, {listing.class_names, storage.grey ? ChannelOrder::unknown : ChannelOrder::rgb});
  const Index count = std::ssize(listing.paths);
  const auto convert = [&](Range some) {
    Converter converter(storage);
    std::vector<Converted> all;
    for (Index i = some.begin; i < some.end; ++i)
      all.push_back(converter.convert(listing.paths[i]));
    return all;
  };

  // Chunks are converted side by side and written in order.
  constexpr Index chunk = 16;
  std::deque<std::future<std::vector<Converted>>> converting;
  Meter meter(console, count, "pictures");
  Index skipped = 0;
  for (Index started = 0, done = 0; done < count; meter.show(done)) {
    for (; started < count && std::ssize(converting) <= storage.threads; started += chunk) {
      converting.push_back(std::async(std::launch::async, convert,
                                      Range{started, std::min(count, started + chunk)}));
    }
    for (const Converted& one : converting.front().get()) {
      if (one.fault.empty()) {
        writer.add({one.shape, DataType::uint8, std::as_bytes(std::span(one.bytes)),
                    listing.labels[done], !storage.raw},
                   short_name(listing.paths[done]));
      } else if (storage.skip_broken) {
        console.warn("{}", one.fault);
        ++skipped;
      } else {
        throw InputError("{}; --skip-broken leaves such files out", one.fault);
      }
      ++done;
    }
    converting.pop_front();
  }
  writer.finish();
  if (skipped > 0) console.warn("left out {}", counted(skipped, "broken picture"));
  return count - skipped;
}

}  // namespace lockstep
