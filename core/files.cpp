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
#include "core/text_file.h"

namespace lockstep {

Descriptor::~Descriptor() {
  if (descriptor_ >= 0) close(descriptor_);
}

void throw_system_error(const Path& path, std::string_view action) {
  const char* reason = std::strerror(errno);
  throw Failure("{}: {}: {}", path.string(), action, reason);
}

std::string read_file(const Path& path, std::size_t limit) {
  const Descriptor file = open_for_reading(path);
  std::string text;
  std::error_code no_size;  // A pipe has none.
  const std::size_t size = std::filesystem::file_size(path, no_size);
  const auto check = [&](std::size_t bytes) {
    if (bytes > limit)
      throw InputError("{}: longer than the limit of {}", path.string(), format_bytes(limit));
  };
  if (!no_size) {
    check(size);
    text.reserve(size);
  }
  std::array<char, 65536> block;
  while (const ssize_t count = read(file.get(), block.data(), block.size())) {
    if (count < 0) throw InputError("{}: cannot read: {}", path.string(), std::strerror(errno));
    text.append(block.data(), count);
    check(text.size());
  }
  return text;
}

std::vector<std::string> read_lines(const Path& path) {
  std::vector<std::string> lines = split(read_text(path, std::size_t{4} << 30U), '\n');
  for (std::string& line : lines) line = std::string(trimmed(line));
  return lines;
}

std::vector<std::filesystem::directory_entry> list_folder(const Path& folder) {
  std::error_code error;
  const std::filesystem::directory_iterator first(folder, error);
  if (error) throw InputError("{}: cannot open the folder: {}", folder.string(), error.message());
  std::vector<std::filesystem::directory_entry> entries(first, {});
  std::ranges::sort(entries, {},
                    [](const auto& entry) -> const std::string& { return entry.path().native(); });
  return entries;
}

Descriptor open_for_reading(const Path& path) {
  Descriptor file(open(path.c_str(), O_RDONLY | O_CLOEXEC));
  if (file.get() < 0) throw InputError("{}: cannot open: {}", path.string(), std::strerror(errno));
  return file;
}

bool read_at(const Descriptor& file, std::size_t offset, std::span<std::byte> bytes) {
  while (!bytes.empty()) {
    const ssize_t count = pread(file.get(), bytes.data(), bytes.size(), static_cast<off_t>(offset));
    if (count <= 0) return false;
    bytes = bytes.subspan(count);
    offset += count;
  }
  return true;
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

AtomicFile::AtomicFile(Path path)
    : path_(std::move(path)),
      partial_(Path(path_) += partial_suffix),
      file_(open_for_writing(partial_, O_TRUNC)) {}

AtomicFile::~AtomicFile() {
  if (!partial_.empty()) unlink(partial_.c_str());
}

void AtomicFile::write(std::string_view bytes) {
  write_all(file_, path_, bytes);
  // The disk starts on each whole stretch at once, which leaves fsync little to wait for.
  constexpr std::size_t stretch = 2 << 20;
  const std::size_t started = size_ / stretch * stretch;
  size_ += bytes.size();
  if (const std::size_t whole = size_ / stretch * stretch; whole > started) {
    sync_file_range(file_.get(), static_cast<off_t>(started), static_cast<off_t>(whole - started),
                    SYNC_FILE_RANGE_WRITE);
  }
}

void AtomicFile::finish() {
  if (fsync(file_.get()) != 0) throw_system_error(path_, "cannot sync");
  rename_durably(partial_, path_);
  partial_.clear();
}

void write_atomically(const Path& path, std::span<const std::string_view> pieces) {
  AtomicFile file(path);
  for (const std::string_view piece : pieces) file.write(piece);
  file.finish();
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
