#pragma once

#include <cstddef>
#include <memory>
#include <mutex>
#include <string>
#include <string_view>
#include <vector>

#include "core/files.h"
#include "core/portable.h"

struct MDB_cursor;
struct MDB_env;
struct MDB_txn;

namespace lockstep {

/// The values of an LMDB by their position in key order. It takes no lock and writes nothing, so it
/// works on read-only and network storage, but no writer may be active.
class LmdbReader {
 public:
  /// `path` is a folder that holds data.mdb, or a database in a single file.
  explicit LmdbReader(const Path& path);

  /// Also true of a LevelDB, which the constructor then refuses by name.
  static bool recognizes(const Path& path);

  const std::string& name() const { return name_; }
  Index size() const { return static_cast<Index>(values_.size()); }
  std::size_t file_bytes() const { return file_bytes_; }

  /// Safe to call from many threads.
  void read(Index index, std::string& value) const;
  /// It walks on from the last key asked for, or else from the first.
  std::string key(Index index) const;

 private:
  void open(const Path& file);
  void build_index();
  void add_to_index(std::string_view value);
  void find_map(std::string_view key, std::size_t page_bytes);
  void drop_mapped_pages() const;
  void check(int status) const;
  [[noreturn]] void fail(std::string_view symptom) const;

  std::string name_;
  std::size_t file_bytes_ = 0;
  std::size_t declared_bytes_ = 0;
  std::unique_ptr<MDB_env, void (*)(MDB_env*)> environment_;
  std::unique_ptr<MDB_txn, void (*)(MDB_txn*)> transaction_;
  unsigned database_ = 0;
  std::vector<std::string_view> values_;
  const char* map_ = nullptr;
  Descriptor file_;

  mutable std::mutex keys_mutex_;
  mutable std::unique_ptr<MDB_cursor, void (*)(MDB_cursor*)> cursor_;
  mutable Index cursor_place_ = -1;
};

}  // namespace lockstep
