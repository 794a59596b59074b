#include "formats/darknet/weights.h"

#include <algorithm>
#include <array>
#include <cmath>

#include "core/error.h"
#include "core/text.h"

namespace lockstep::darknet {

WeightsFile::WeightsFile(Path path) : path_(std::move(path)), file_(open_for_reading(path_)) {
  std::error_code error;
  size_ = std::filesystem::file_size(path_, error);
  if (error) throw InputError("{}: cannot read it: {}", path_.string(), error.message());
  std::array<std::int32_t, 3> version{};
  read(std::as_writable_bytes(std::span(version)), "the header");
  const Index major = version[0];
  const Index minor = version[1];
  // The oldest files start with the learning rate and the momentum, as floats.
  transposes_ = major > 1000 || minor > 1000;
  const bool wide = major * 10 + minor >= 2 && major < 1000 && minor < 1000;
  read(std::as_writable_bytes(std::span(&seen_, 1)).first(wide ? 8 : 4), "the header");
}

Tensor WeightsFile::take(const Parameter& parameter, const std::string& place, bool transposed) {
  const std::string what = fmt::format("{} ({})", parameter.name, place);
  expect(parameter.size() * sizeof(float), what);
  Tensor tensor{parameter.dims, std::vector<float>(parameter.size())};
  read(std::as_writable_bytes(std::span(tensor.values)), what);
  const bool variance = parameter.name.ends_with(".running_var");
  if (!all_finite(tensor.values) || (variance && std::ranges::min(tensor.values) < 0)) {
    throw InputError("{}: {} holds {}; the file belongs to another cfg, or its training diverged",
                     path_.string(), what,
                     all_finite(tensor.values) ? "a negative variance" : "NaN or infinity");
  }
  if (variance) {
    // Darknet divides by sqrt(var) + 1e-6. This is the square of that, less cpu_eps.
    for (float& value : tensor.values) {
      value = static_cast<float>(value + 2e-6 * std::sqrt(double{value}));
    }
  }
  if (transposed) {
    const std::vector<float> stored = tensor.values;
    const Index rows = tensor.dims[0];
    const Index columns = parameter.size() / rows;
    for (Index row = 0; row < rows; ++row) {
      for (Index column = 0; column < columns; ++column) {
        tensor.values[row * columns + column] = stored[column * rows + row];
      }
    }
  }
  return tensor;
}

void WeightsFile::finish(const Path& cfg) const {
  if (offset_ == size_) return;
  throw InputError(
      "{}: it has {} bytes, but the layers of {} take only {}; give the cfg that it was trained "
      "with",
      path_.string(), with_commas(static_cast<Index>(size_)), cfg.string(),
      with_commas(static_cast<Index>(offset_)));
}

void WeightsFile::expect(std::size_t bytes, const std::string& what) const {
  if (bytes <= size_ - offset_) return;
  throw InputError(
      "{}: it has {} bytes, but {} ends at byte {}; the file is cut short or belongs to another "
      "cfg. If it holds only the first layers, give the others dontload=1",
      path_.string(), with_commas(static_cast<Index>(size_)), what,
      with_commas(static_cast<Index>(offset_ + bytes)));
}

void WeightsFile::read(std::span<std::byte> bytes, const std::string& what) {
  expect(bytes.size(), what);
  if (!read_at(file_, offset_, bytes)) throw_system_error(path_, "cannot read it");
  offset_ += bytes.size();
}

}  // namespace lockstep::darknet
