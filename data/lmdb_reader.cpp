#include "data/lmdb_reader.h"

#include <lmdb.h>

#include <csignal>
#include <cstring>

#include "core/error.h"
#include "core/text.h"
#include "data/fault_guard.h"

namespace lockstep {
namespace {

constexpr std::string_view bad_address = "it points outside its own pages";

std::string_view view_of(const MDB_val& value) {
  return {static_cast<const char*>(value.mv_data), value.mv_size};
}

Path data_file(const Path& path) {
  std::error_code error;
  const auto status = std::filesystem::status(path, error);
  if (status.type() == std::filesystem::file_type::not_found) {
    throw InputError(
        "{}: no such dataset; make it with 'lockstep data get' or 'lockstep data create'",
        path.string());
  }
  if (!std::filesystem::is_directory(status)) return path;
  if (!std::filesystem::exists(path / "data.mdb", error) && !error) {
    throw InputError("{}: not an LMDB: the folder has no data.mdb", path.string());
  }
  return path / "data.mdb";
}

using Cursor = std::unique_ptr<MDB_cursor, void (*)(MDB_cursor*)>;

}  // namespace

LmdbReader::LmdbReader(const Path& path)
    : name_(path.string()),
      environment_(nullptr, mdb_env_close),
      transaction_(nullptr, mdb_txn_abort) {
  const Path file = data_file(path);
  std::error_code error;
  file_bytes_ = std::filesystem::file_size(file, error);
  if (error) throw InputError("{}: cannot open: {}", name_, error.message());
  if (file_bytes_ == 0) fail("its file is empty");
  if (!survives_faults([&] { open(file); })) fail(bad_address);
  build_index();
}

void LmdbReader::open(const Path& file) {
  MDB_env* environment = nullptr;
  check(mdb_env_create(&environment));
  environment_.reset(environment);
  mdb_env_set_assert(environment, [](MDB_env*, const char*) { std::raise(SIGBUS); });
  // Writers often declare a terabyte, which would not fit under an address-space limit.
  check(mdb_env_set_mapsize(environment, file_bytes_));
  check(mdb_env_open(environment, file.c_str(), MDB_RDONLY | MDB_NOLOCK | MDB_NOSUBDIR, 0));
  MDB_txn* transaction = nullptr;
  check(mdb_txn_begin(environment, nullptr, MDB_RDONLY, &transaction));
  transaction_.reset(transaction);
  check(mdb_dbi_open(transaction, nullptr, 0, &database_));
}

void LmdbReader::build_index() {
  MDB_stat stat{};
  MDB_envinfo info{};
  check(mdb_stat(transaction_.get(), database_, &stat));
  check(mdb_env_info(environment_.get(), &info));
  declared_bytes_ = (info.me_last_pgno + 1) * stat.ms_psize;
  if (stat.ms_entries > file_bytes_ / 8) fail("it declares more records than it has room for");
  // A sound file may end before its last free pages, but then on a page boundary.
  const bool short_file = file_bytes_ < declared_bytes_;
  if (short_file && file_bytes_ % stat.ms_psize != 0) fail("it ends inside a page");

  Cursor cursor(nullptr, mdb_cursor_close);
  values_.reserve(stat.ms_entries);
  const bool survived = survives_faults([&] {
    MDB_cursor* opened = nullptr;
    check(mdb_cursor_open(transaction_.get(), database_, &opened));
    cursor.reset(opened);
    MDB_val previous{};
    MDB_val key{};
    MDB_val value{};
    for (std::size_t i = 0; i < stat.ms_entries; ++i, previous = key) {
      const int status = mdb_cursor_get(opened, &key, &value, MDB_NEXT);
      if (status == MDB_NOTFOUND) fail("it holds fewer records than it declares");
      check(status);
      if (i > 0 && mdb_cmp(transaction_.get(), database_, &previous, &key) >= 0) {
        fail("its keys are out of order");
      }
      if (value.mv_size > file_bytes_) fail(bad_address);
      values_.push_back(view_of(value));
      if (short_file && value.mv_size > 0) {
        [[maybe_unused]] const volatile char last = values_.back().back();
      }
    }
    if (mdb_cursor_get(opened, &key, &value, MDB_NEXT) != MDB_NOTFOUND) {
      fail("it holds more records than it declares");
    }
  });
  if (!survived) fail(bad_address);
}

void LmdbReader::read(Index index, std::string& value) const {
  const std::string_view stored = values_[index];
  value.resize(stored.size());
  if (!survives_faults([&] { std::memcpy(value.data(), stored.data(), stored.size()); })) {
    fail("part of it can no longer be read");
  }
}

std::string LmdbReader::key(Index index) const {
  MDB_cursor* opened = nullptr;
  check(mdb_cursor_open(transaction_.get(), database_, &opened));
  const Cursor cursor(opened, mdb_cursor_close);
  std::string text;
  const bool survived = survives_faults([&] {
    MDB_val key{};
    MDB_val value{};
    for (Index i = 0; i <= index; ++i) check(mdb_cursor_get(opened, &key, &value, MDB_NEXT));
    text = view_of(key);
  });
  if (!survived) fail(bad_address);
  const std::string quoted = fmt::format("{:?}", text);
  return quoted.substr(1, quoted.size() - 2);
}

void LmdbReader::check(int status) const {
  if (status > 0) throw InputError("{}: cannot open: {}", name_, mdb_strerror(status));
  if (status < 0) fail(mdb_strerror(status));
}

void LmdbReader::fail(std::string_view symptom) const {
  if (file_bytes_ < declared_bytes_) {
    throw InputError("{}: the LMDB is cut short, at {} of its {} bytes; copy or create it again",
                     name_, file_bytes_, declared_bytes_);
  }
  throw InputError("{}: the LMDB is damaged ({}); copy or create it again", name_, symptom);
}

}  // namespace lockstep
