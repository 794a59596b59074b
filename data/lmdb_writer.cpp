#include "data/lmdb_writer.h"

#include <lmdb.h>

#include "core/error.h"
#include "core/portable.h"

namespace lockstep {

LmdbWriter::LmdbWriter(const Path& path)
    : path_((path / "").lexically_normal().parent_path()),
      partial_(Path(path_) += partial_suffix),
      environment_(nullptr, mdb_env_close) {
  std::error_code error;
  if (std::filesystem::exists(path_, error) &&
      !(std::filesystem::is_directory(path_, error) && std::filesystem::is_empty(path_, error))) {
    throw InputError("{}: already exists; remove it or choose another name", path_.string());
  }
  make_directories(partial_);
  lock_ = try_lock(partial_ / "data.mdb");
  if (lock_.get() < 0) throw InputError("{}: another process is creating it", path_.string());
  std::filesystem::resize_file(partial_ / "data.mdb", 0);  // What a killed writer left.

  MDB_env* environment = nullptr;
  check(mdb_env_create(&environment));
  environment_.reset(environment);
  check(mdb_env_set_mapsize(environment, map_bytes_));
  check(mdb_env_open(environment, partial_.c_str(), MDB_NOLOCK | MDB_NOSYNC, 0666));
}

LmdbWriter::~LmdbWriter() {
  if (partial_.empty()) return;
  environment_.reset();
  std::error_code ignored;
  std::filesystem::remove(partial_ / "data.mdb", ignored);
  std::filesystem::remove(partial_, ignored);
}

void LmdbWriter::append(std::string key, std::string value) {
  pending_bytes_ += key.size() + value.size();
  pending_.emplace_back(std::move(key), std::move(value));
  if (pending_bytes_ >= (8 << 20)) commit(MDB_APPEND);
}

void LmdbWriter::replace(std::string key, std::string value) {
  commit(MDB_APPEND);
  check(mdb_env_sync(environment_.get(), 1));
  pending_.emplace_back(std::move(key), std::move(value));
  commit(0);
}

void LmdbWriter::finish() {
  commit(MDB_APPEND);
  check(mdb_env_sync(environment_.get(), 1));
  environment_.reset();
  sync_to_disk(partial_);
  rename_durably(partial_, path_);
  partial_.clear();
}

void LmdbWriter::commit(unsigned put_flags) {
  int status = try_commit(put_flags);
  while (status == MDB_MAP_FULL) {
    map_bytes_ = 2 * (map_bytes_ + round_up<std::size_t>(pending_bytes_, 1 << 20));
    check(mdb_env_set_mapsize(environment_.get(), map_bytes_));
    status = try_commit(put_flags);
  }
  check(status);
  pending_.clear();
  pending_bytes_ = 0;
}

int LmdbWriter::try_commit(unsigned put_flags) {
  MDB_txn* transaction = nullptr;
  check(mdb_txn_begin(environment_.get(), nullptr, 0, &transaction));
  MDB_dbi database = 0;
  int status = mdb_dbi_open(transaction, nullptr, 0, &database);
  for (auto& [key_text, value_text] : pending_) {
    if (status != MDB_SUCCESS) break;
    MDB_val key{key_text.size(), key_text.data()};
    MDB_val value{value_text.size(), value_text.data()};
    status = mdb_put(transaction, database, &key, &value, put_flags);
  }
  if (status == MDB_SUCCESS) return mdb_txn_commit(transaction);
  mdb_txn_abort(transaction);
  return status;
}

void LmdbWriter::check(int status) const {
  if (status != MDB_SUCCESS) {
    throw Failure("{}: cannot write: {}", path_.string(), mdb_strerror(status));
  }
}

}  // namespace lockstep
