#include "data/lmdb_reader.h"

#include <lmdb.h>
#include <sys/mman.h>

#include <algorithm>
#include <array>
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

bool is_leveldb(const Path& folder) {
  std::error_code error;
  return std::filesystem::exists(folder / "CURRENT", error) &&
         std::ranges::any_of(list_folder(folder), [](const Path& file) {
           return file.filename().native().starts_with("MANIFEST-");
         });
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
    if (is_leveldb(path)) {
      throw InputError(
          "{}: it is a LevelDB, and Lockstep reads only LMDB; make it again with Caffe's converter "
          "and --backend=lmdb, or from its sources with 'lockstep data create'",
          path.string());
    }
    throw InputError("{}: not an LMDB: the folder has no data.mdb", path.string());
  }
  return path / "data.mdb";
}

/// Past the map lies other memory, which reads without a fault.
bool lies_within(std::string_view bytes, const char* map, std::size_t file_bytes) {
  return bytes.size() <= file_bytes &&
         (map == nullptr ||
          static_cast<std::size_t>(bytes.data() - map) <= file_bytes - bytes.size());
}

/// A large file is: pages touched through the map would count as the job's memory.
bool reads_by_offset(const char* map, std::size_t file_bytes) {
  return map != nullptr && file_bytes > 64 << 20;
}

}  // namespace

LmdbReader::LmdbReader(const Path& path)
    : name_(path.string()),
      environment_(nullptr, mdb_env_close),
      transaction_(nullptr, mdb_txn_abort),
      cursor_(nullptr, mdb_cursor_close) {
  const Path file = data_file(path);
  std::error_code error;
  file_bytes_ = std::filesystem::file_size(file, error);
  if (error) throw InputError("{}: cannot open: {}", name_, error.message());
  if (file_bytes_ == 0) fail("its file is empty");
  if (!survives_faults([&] { open(file); })) fail(bad_address);
  file_ = open_for_reading(file);
  build_index();
}

bool LmdbReader::recognizes(const Path& path) {
  std::error_code error;
  if (std::filesystem::is_directory(path, error))
    return std::filesystem::exists(path / "data.mdb", error) || is_leveldb(path);
  std::array<std::uint32_t, 5> head{};  // The magic number follows a page's header.
  return read_at(open_for_reading(path), 0, std::as_writable_bytes(std::span(head))) &&
         head[4] == 0xBEEFC0DE;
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
  if (file_bytes_ < declared_bytes_ && file_bytes_ % stat.ms_psize != 0)
    fail("it ends inside a page");

  values_.reserve(stat.ms_entries);
  const bool survived = survives_faults([&] {
    MDB_cursor* opened = nullptr;
    check(mdb_cursor_open(transaction_.get(), database_, &opened));
    cursor_.reset(opened);
    MDB_val previous{};
    MDB_val key{};
    MDB_val value{};
    for (std::size_t i = 0; i < stat.ms_entries; ++i, previous = key) {
      const int status = mdb_cursor_get(opened, &key, &value, MDB_NEXT);
      if (status == MDB_NOTFOUND) fail("it holds fewer records than it declares");
      check(status);
      if (!lies_within(view_of(key), map_, file_bytes_)) fail(bad_address);
      if (i > 0 && mdb_cmp(transaction_.get(), database_, &previous, &key) >= 0) {
        fail("its keys are out of order");
      }
      if (i == 0) find_map(view_of(key), stat.ms_psize);
      add_to_index(view_of(value));
    }
    if (mdb_cursor_get(opened, &key, &value, MDB_NEXT) != MDB_NOTFOUND) {
      fail("it holds more records than it declares");
    }
  });
  if (!survived) fail(bad_address);
  drop_mapped_pages();
}

void LmdbReader::add_to_index(std::string_view value) {
  if (!lies_within(value, map_, file_bytes_)) fail(bad_address);
  if (file_bytes_ < declared_bytes_ && !value.empty()) {
    [[maybe_unused]] const volatile char last = value.back();
  }
  if (values_.size() % 16384 == 0) drop_mapped_pages();
  values_.push_back(value);
}

/// LMDB does not say where its map starts, but a key lies in a page that starts with its number.
void LmdbReader::find_map(std::string_view key, std::size_t page_bytes) {
  const char* page = key.data() - reinterpret_cast<std::uintptr_t>(key.data()) % page_bytes;
  std::size_t number = 0;
  std::memcpy(&number, page, sizeof number);
  std::array<char, 256> head{};
  const bool same = number < file_bytes_ / page_bytes &&
                    read_at(file_, number * page_bytes, std::as_writable_bytes(std::span(head))) &&
                    std::memcmp(head.data(), page, head.size()) == 0;
  if (same) map_ = page - number * page_bytes;
}

void LmdbReader::drop_mapped_pages() const {
  if (reads_by_offset(map_, file_bytes_))
    madvise(const_cast<char*>(map_), file_bytes_, MADV_DONTNEED);
}

void LmdbReader::read(Index index, std::string& value) const {
  const std::string_view stored = values_[index];
  value.resize(stored.size());
  const bool whole =
      reads_by_offset(map_, file_bytes_)
          ? read_at(file_, stored.data() - map_, std::as_writable_bytes(std::span(value)))
          : survives_faults([&] { std::memcpy(value.data(), stored.data(), stored.size()); });
  if (!whole) fail("part of it can no longer be read");
}

std::string LmdbReader::key(Index index) const {
  const std::scoped_lock lock(keys_mutex_);
  std::string text;
  const bool survived = survives_faults([&] {
    MDB_val key{};
    MDB_val value{};
    const bool restarts = cursor_place_ < 0 || cursor_place_ > index;
    check(mdb_cursor_get(cursor_.get(), &key, &value, restarts ? MDB_FIRST : MDB_GET_CURRENT));
    for (Index i = restarts ? 0 : cursor_place_; i < index; ++i) {
      check(mdb_cursor_get(cursor_.get(), &key, &value, MDB_NEXT));
    }
    cursor_place_ = index;
    text = view_of(key);
  });
  if (!survived) fail(bad_address);
  return text;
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
