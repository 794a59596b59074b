#include "core/files.h"

#include <fcntl.h>
#include <sys/file.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <cstring>

#include "core/error.h"
#include "core/text.h"

namespace lockstep {

Descriptor::~Descriptor() {
  if (descriptor_ >= 0) close(descriptor_);
}

void throw_system_error(const Path& path, std::string_view action) {
  const char* reason = std::strerror(errno);
  throw Failure("{}: {}: {}", path.string(), action, reason);
}

std::string read_file(const Path& path, std::size_t limit) {
  const Descriptor file(open(path.c_str(), O_RDONLY | O_CLOEXEC));
  if (file.get() < 0) throw InputError("{}: cannot open: {}", path.string(), std::strerror(errno));
  std::string text;
  std::error_code no_size;  // A pipe has none.
  const std::size_t size = std::filesystem::file_size(path, no_size);
  if (!no_size) text.reserve(std::min(size, limit));
  std::array<char, 65536> block{};
  while (const ssize_t count = read(file.get(), block.data(), block.size())) {
    if (count < 0) throw InputError("{}: cannot read: {}", path.string(), std::strerror(errno));
    text.append(block.data(), count);
    if (text.size() > limit) {
      throw InputError("{}: longer than the limit of {}", path.string(), format_bytes(limit));
    }
  }
  return text;
}

Descriptor open_for_writing(const Path& path, int flags) {
  Descriptor file(open(path.c_str(), flags | O_WRONLY | O_CREAT | O_CLOEXEC, 0666));
  if (file.get() < 0) throw_system_error(path, "cannot write");
  return file;
}

void write_all(const Descriptor& file, const Path& path, std::string_view bytes) {
  while (!bytes.empty()) {
    const ssize_t count = write(file.get(), bytes.data(), bytes.size());
    if (count < 0) throw_system_error(path, "cannot write");
    bytes.remove_prefix(count);
  }
}

void make_directories(const Path& path) {
  std::error_code error;
  std::filesystem::create_directories(path, error);
  if (error) throw InputError("{}: cannot create the folder: {}", path.string(), error.message());
}

void sync_to_disk(const Path& path) {
  const Descriptor file(open(path.c_str(), O_RDONLY | O_CLOEXEC));
  // Some network file systems cannot sync a directory, and say so with EINVAL.
  if (file.get() < 0 || (fsync(file.get()) != 0 && errno != EINVAL)) {
    throw_system_error(path, "cannot sync");
  }
}

void rename_durably(const Path& from, const Path& to) {
  if (rename(from.c_str(), to.c_str()) != 0) throw_system_error(to, "cannot write");
  sync_to_disk(std::filesystem::absolute(to).parent_path());
}

void write_atomically(const Path& path, std::span<const std::string_view> pieces) {
  const Path partial = Path(path) += partial_suffix;
  try {
    const Descriptor file = open_for_writing(partial, O_TRUNC);
    for (const std::string_view piece : pieces) write_all(file, path, piece);
    if (fsync(file.get()) != 0) throw_system_error(path, "cannot sync");
    rename_durably(partial, path);
  } catch (const Error&) {
    unlink(partial.c_str());
    throw;
  }
}

void write_atomically(const Path& path, std::string_view text) {
  write_atomically(path, std::span(&text, 1));
}

Descriptor try_lock(const Path& path) {
  Descriptor file = open_for_writing(path, 0);
  // Lustre is often mounted without locks, so only a lock that is really held counts.
  if (flock(file.get(), LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK) return Descriptor();
  return file;
}

}  // namespace lockstep
