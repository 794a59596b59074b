#pragma once

#include <cstddef>
#include <memory>
#include <span>

#include "core/files.h"

struct gzFile_s;

namespace lockstep {

/// Reads a file's contents, whether it is gzipped or not.
class GzipReader {
 public:
  explicit GzipReader(const Path& path);

  /// Returns how many bytes it filled, which is fewer than asked for only at the end.
  std::size_t read(std::span<std::byte> bytes);

 private:
  std::unique_ptr<gzFile_s, int (*)(gzFile_s*)> file_;
};

}  // namespace lockstep
