#include "formats/npy.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <array>

#include "core/error.h"
#include "core/fields.h"
#include "core/text.h"
#include "core/yaml.h"

namespace lockstep {
namespace {

constexpr std::string_view magic = "\x93NUMPY";

template <class T>
bool read_into(const Descriptor& file, std::size_t offset, T& value) {
  return read_at(file, offset, std::as_writable_bytes(std::span(&value, 1)));
}

bool has_magic(const Descriptor& file) {
  std::array<char, magic.size()> head{};
  return read_into(file, 0, head) && std::ranges::equal(head, magic);
}

}  // namespace

bool NpyFile::recognizes(const Path& path) { return has_magic(open_for_reading(path)); }

NpyFile::NpyFile(const Path& path) : name_(path.string()), file_(open_for_reading(path)) {
  std::uint8_t version = 0;
  std::uint32_t length = 0;
  bool whole = has_magic(file_) && read_into(file_, 6, version) && read_into(file_, 8, length);
  if (version == 1) length &= 0xffffU;
  start_ = version == 1 ? 10 : 12;
  if (whole && length > 0xffffU)
    throw InputError("{}: its header is longer than the limit of 64 KiB", name_);
  std::string text(whole ? length : 0, ' ');
  whole = whole && read_at(file_, start_, std::as_writable_bytes(std::span(text)));
  if (!whole) throw InputError("{}: not a .npy file, or cut short inside its header", name_);
  start_ += length;

  // A Python dictionary is YAML, but for the brackets of its tuples.
  std::ranges::replace(text, '(', '[');
  std::ranges::replace(text, ')', ']');
  Value type;
  bool fortran = false;
  read_fields({required("descr", verbatim(type, "a type"), ""),
               required("fortran_order", flag(fortran), ""),
               required("shape", list(dims_, [](Index& size) { return integer(size, 0); }), "")},
              parse_yaml(text, name_), "its header");
  doubles_ = type.text == "<f8";
  if (!doubles_ && type.text != "<f4") {
    throw InputError("{}: it holds '{}'; expected floats, as from array.astype('float32')", name_,
                     type.text);
  }
  if (fortran)
    throw InputError("{}: it is in Fortran order; save numpy.ascontiguousarray(array)", name_);
  double bytes = doubles_ ? 8 : 4;  // A double cannot wrap around.
  for (const Index size : dims_) bytes *= static_cast<double>(size);
  const std::size_t found = std::filesystem::file_size(path) - start_;
  if (bytes != static_cast<double>(found)) {
    throw InputError("{}: its shape is [{}], but it has {} of values", name_,
                     fmt::join(dims_, ", "), counted(static_cast<Index>(found), "byte"));
  }
  if (!dims_.empty() && dims_[0] > 0) row_bytes_ = found / dims_[0];
}

void NpyFile::read_row(Index row, std::span<float> values, std::vector<double>& scratch) const {
  scratch.resize(doubles_ ? values.size() : 0);
  const auto bytes =
      doubles_ ? std::as_writable_bytes(std::span(scratch)) : std::as_writable_bytes(values);
  if (!read_at(file_, start_ + row * row_bytes_, bytes))
    throw InputError("{}: cannot read row {}", name_, row);
  std::ranges::transform(scratch, values.begin(),
                         [](double value) { return static_cast<float>(value); });
}

std::string npy_header(Index rows, Index columns) {
  // 128 bytes in all, which aligns the values.
  constexpr char length = 118;
  const std::string fields =
      fmt::format("{{'descr': '<f4', 'fortran_order': False, 'shape': ({}, {}), }}", rows, columns);
  return fmt::format("{}{}{}{}{}{:<{}}\n", magic, '\1', '\0', length, '\0', fields, length - 1);
}

}  // namespace lockstep
