#include "data/create/idx.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <array>
#include <cstring>

#include "core/error.h"
#include "core/text.h"
#include "data/create/gzip_reader.h"
#include "data/dataset_writer.h"

namespace lockstep {
namespace {

constexpr Index most_values_per_item = 1 << 28;

enum class IdxType : std::uint8_t { uint8 = 0x08, int16 = 0x0B, int32 = 0x0C, float32 = 0x0D };

std::size_t width_of(IdxType type) {
  if (type == IdxType::uint8) return 1;
  return type == IdxType::int16 ? 2 : 4;
}

/// A stream of equal items. IDX is big-endian; the items come out in the host's order.
class IdxFile {
 public:
  explicit IdxFile(const Path& path) : name_(path.string()), file_(path) {
    std::array<std::uint8_t, 4> magic{};
    const std::size_t count = file_.read(std::as_writable_bytes(std::span(magic)));
    if (count < magic.size() || magic[0] != 0 || magic[1] != 0 || magic[3] == 0) {
      throw InputError("{}: not an IDX file: it starts with {:02x}; expected 00 00 and a type",
                       name_, fmt::join(std::span(magic).first(count), " "));
    }
    type = static_cast<IdxType>(magic[2]);
    dims.resize(magic[3]);
    if (!read_words(std::as_writable_bytes(std::span(dims)), 4)) {
      throw InputError("{}: cut short inside its header", name_);
    }
    for (const std::uint32_t size : std::span(dims).subspan(1)) {
      values_ *= size;
      if (values_ == 0 || values_ > most_values_per_item) {
        throw InputError("{}: its shape is {}; an item needs 1 to {} values", name_, shape_text(),
                         with_commas(most_values_per_item));
      }
    }
  }

  const std::string& name() const { return name_; }
  Index size() const { return dims[0]; }
  std::string shape_text() const { return fmt::format("[{}]", fmt::join(dims, ", ")); }

  std::span<const std::byte> next() {
    const std::size_t width = width_of(type);
    item_.resize(values_ * width);
    if (!read_words(item_, width)) {
      throw InputError("{}: cut short: it ends after {} of its {}", name_, with_commas(done_),
                       counted(size(), "item"));
    }
    ++done_;
    return item_;
  }

  /// Reading to the end also has zlib verify its checksum.
  void expect_end() {
    std::array<std::byte, 1> more{};
    if (file_.read(more) != 0) {
      throw InputError("{}: has more data than its header declares, {}", name_, shape_text());
    }
  }

  IdxType type;
  std::vector<std::uint32_t> dims;

 private:
  bool read_words(std::span<std::byte> bytes, std::size_t width) {
    if (file_.read(bytes) != bytes.size()) return false;
    for (std::size_t i = 0; width > 1 && i < bytes.size(); i += width) {
      std::ranges::reverse(bytes.subspan(i, width));
    }
    return true;
  }

  std::string name_;
  GzipReader file_;
  Index values_ = 1;
  Index done_ = 0;
  std::vector<std::byte> item_;
};

Shape image_shape(const IdxFile& images) {
  const std::vector<int> d(images.dims.begin(), images.dims.end());
  if (d.size() < 2 || d.size() > 4) {
    throw InputError(
        "{}: its shape is {}; expected images, as [N, features], [N, H, W] or [N, C, H, W] (the "
        "images come before the labels)",
        images.name(), images.shape_text());
  }
  if (images.type != IdxType::uint8 && images.type != IdxType::float32) {
    throw InputError("{}: images must be unsigned bytes or 32-bit floats", images.name());
  }
  if (d.size() == 2) return {d[1]};
  return d.size() == 3 ? Shape{1, {d[1], d[2]}} : Shape{d[1], {d[2], d[3]}};
}

template <class Integer>
std::int32_t next_as(IdxFile& labels) {
  Integer label = 0;
  std::memcpy(&label, labels.next().data(), sizeof label);
  return label;
}

std::int32_t next_label(IdxFile& labels) {
  if (labels.type == IdxType::uint8) return next_as<std::uint8_t>(labels);
  if (labels.type == IdxType::int16) return next_as<std::int16_t>(labels);
  if (labels.type == IdxType::int32) return next_as<std::int32_t>(labels);
  throw InputError("{}: labels must be unsigned bytes, or 16- or 32-bit integers", labels.name());
}

}  // namespace

Index create_from_idx(const Path& out, const Path& images_path, const Path& labels_path,
                      std::vector<std::string> class_names) {
  IdxFile images(images_path);
  IdxFile labels(labels_path);
  const Shape shape = image_shape(images);
  if (labels.dims.size() != 1) {
    throw InputError("{}: its shape is {}; expected labels, as [N]", labels.name(),
                     labels.shape_text());
  }
  if (images.size() != labels.size() || images.size() == 0) {
    throw InputError("{} has {} and {} has {}; expected as many of each, and at least one",
                     images.name(), counted(images.size(), "image"), labels.name(),
                     counted(labels.size(), "label"));
  }

  DatasetWriter writer(
      out, {std::move(class_names),
            shape.channels == 3 && !shape.flat() ? ChannelOrder::rgb : ChannelOrder::unknown});
  const DataType type = images.type == IdxType::uint8 ? DataType::uint8 : DataType::float32;
  for (Index i = 0; i < images.size(); ++i) {
    const Record record{shape, type, images.next(), next_label(labels)};
    if (record.label < 0) {
      throw InputError("{}: item {} has label {}; labels start at 0", labels.name(), i,
                       record.label);
    }
    writer.add(record);
  }
  images.expect_end();
  labels.expect_end();
  writer.finish();
  return images.size();
}

}  // namespace lockstep
