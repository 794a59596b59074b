#pragma once

#include <cstddef>
#include <filesystem>
#include <limits>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace lockstep {

using Path = std::filesystem::path;

/// Owns a file descriptor.
class Descriptor {
 public:
  explicit Descriptor(int descriptor = -1) : descriptor_(descriptor) {}
  Descriptor(Descriptor&& other) noexcept : descriptor_(std::exchange(other.descriptor_, -1)) {}
  Descriptor& operator=(Descriptor&& other) noexcept {
    std::swap(descriptor_, other.descriptor_);
    return *this;
  }
  ~Descriptor();

  int get() const { return descriptor_; }

 private:
  int descriptor_;
};

/// Throws a Failure: "PATH: ACTION: " and the text of errno.
[[noreturn]] void throw_system_error(const Path& path, std::string_view action);

/// A whole file. One that is unreadable or longer than `limit` is an InputError.
std::string read_file(const Path& path,
                      std::size_t limit = std::numeric_limits<std::size_t>::max());

/// The lines of a text file in UTF-8, whatever ends them, each without the blanks around it.
std::vector<std::string> read_lines(const Path& path);
/// In the order of their names. A folder that cannot be read is an InputError.
std::vector<std::filesystem::directory_entry> list_folder(const Path& folder);

Descriptor open_for_reading(const Path& path);
/// Fills `bytes` from an offset. Returns false if the file fails or ends first.
bool read_at(const Descriptor& file, std::size_t offset, std::span<std::byte> bytes);

/// Opens for writing with open(2)'s `flags`, creating the file if need be.
Descriptor open_for_writing(const Path& path, int flags);
void write_all(const Descriptor& file, const Path& path, std::string_view bytes);
void make_directories(const Path& path);

/// Waits until a file's contents, or a directory's entries, are on disk.
void sync_to_disk(const Path& path);
/// Renames, and waits until the new name is on disk.
void rename_durably(const Path& from, const Path& to);

/// After a crash at any moment, the path holds either what it held before or all that was written.
class AtomicFile {
 public:
  explicit AtomicFile(Path path);
  AtomicFile(const AtomicFile&) = delete;
  AtomicFile& operator=(const AtomicFile&) = delete;
  /// Removes what was not finished.
  ~AtomicFile();

  void write(std::string_view bytes);
  void finish();

 private:
  Path path_;
  Path partial_;
  Descriptor file_;
  std::size_t size_ = 0;
};

void write_atomically(const Path& path, std::span<const std::string_view> pieces);
void write_atomically(const Path& path, std::string_view text);

/// The suffix of a file or folder that is still being written.
inline constexpr std::string_view partial_suffix = ".partial";

/// Locks `path` against other processes for as long as the result lives. The result is invalid
/// (-1) if another process holds the lock.
Descriptor try_lock(const Path& path);

}  // namespace lockstep
