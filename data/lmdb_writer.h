#pragma once

#include <cstddef>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "core/files.h"

struct MDB_env;

namespace lockstep {

/// Builds a new LMDB beside its final place, and moves it there only when it is whole.
class LmdbWriter {
 public:
  /// Refuses a `path` that holds anything.
  explicit LmdbWriter(const Path& path);
  LmdbWriter(const LmdbWriter&) = delete;
  LmdbWriter& operator=(const LmdbWriter&) = delete;
  /// Removes an unfinished database.
  ~LmdbWriter();

  /// Keys must rise.
  void append(std::string key, std::string value);
  /// Changes a record, after all earlier ones are on disk.
  void replace(std::string key, std::string value);
  void finish();

 private:
  void commit(unsigned put_flags);
  int try_commit(unsigned put_flags);
  void check(int status) const;

  Path path_;
  Path partial_;
  Descriptor lock_;
  std::unique_ptr<MDB_env, void (*)(MDB_env*)> environment_;
  std::size_t map_bytes_ = 1 << 20;
  std::vector<std::pair<std::string, std::string>> pending_;
  std::size_t pending_bytes_ = 0;
};

}  // namespace lockstep
