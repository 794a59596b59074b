#include "data/create/gzip_reader.h"

#include <zlib.h>

#include <cerrno>
#include <cstring>

#include "core/error.h"

namespace lockstep {

GzipReader::GzipReader(const Path& path) : file_(gzopen(path.c_str(), "rb"), gzclose) {
  if (!file_) throw InputError("{}: cannot open: {}", path.string(), std::strerror(errno));
  gzbuffer(file_.get(), 1 << 18);
}

std::size_t GzipReader::read(std::span<std::byte> bytes) {
  const std::size_t count = gzfread(bytes.data(), 1, bytes.size(), file_.get());
  int status = Z_OK;
  const char* message = gzerror(file_.get(), &status);  // It starts with the path.
  if (status != Z_OK) throw InputError("{}", message);
  return count;
}

}  // namespace lockstep
