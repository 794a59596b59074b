#pragma once

#include <cstdint>
#include <span>
#include <string>

#include "core/files.h"
#include "formats/imported.h"

namespace lockstep::darknet {

/// With this eps, a batch norm that has WeightsFile's variances divides as Darknet's does on a CPU.
inline constexpr double cpu_eps = 1e-12;

/// A .weights file: a header, then bare floats in the order of the layers.
class WeightsFile {
 public:
  explicit WeightsFile(Path path);

  /// Reads the next tensor, which belongs to the layer at `place`.
  Tensor take(const Parameter& parameter, const std::string& place, bool transposed);
  /// Refuses a file with bytes left over.
  void finish(const Path& cfg) const;

  /// Whether connected layers are stored as [inputs, outputs].
  bool transposes() const { return transposes_; }
  std::uint64_t pictures_seen() const { return seen_; }

 private:
  void expect(std::size_t bytes, const std::string& what) const;
  void read(std::span<std::byte> bytes, const std::string& what);

  Path path_;
  Descriptor file_;
  std::size_t size_ = 0;
  std::size_t offset_ = 0;
  std::uint64_t seen_ = 0;
  bool transposes_ = false;
};

}  // namespace lockstep::darknet
