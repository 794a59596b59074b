#pragma once

#include <cstddef>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "core/files.h"
#include "core/portable.h"

struct MDB_env;
struct MDB_txn;

namespace lockstep {

/// The values of an LMDB by their position in key order. It takes no lock and writes nothing, so it
/// works on read-only and network storage, but no writer may be active.
class LmdbReader {
 public:
  /// `path` is a folder that holds data.mdb, or a database in a single file.
  explicit LmdbReader(const Path& path);

  const std::string& name() const { return name_; }
  Index size() const { return static_cast<Index>(values_.size()); }
  std::size_t file_bytes() const { return file_bytes_; }

  /// Safe to call from many threads.
  void read(Index index, std::string& value) const;
  /// In printable form, for an error. It walks the database.
  std::string key(Index index) const;

 private:
  void open(const Path& file);
  void build_index();
  void check(int status) const;
  [[noreturn]] void fail(std::string_view symptom) const;

  std::string name_;
  std::size_t file_bytes_ = 0;
  std::size_t declared_bytes_ = 0;
  std::unique_ptr<MDB_env, void (*)(MDB_env*)> environment_;
  std::unique_ptr<MDB_txn, void (*)(MDB_txn*)> transaction_;
  unsigned database_ = 0;
  std::vector<std::string_view> values_;
};

}  // namespace lockstep
