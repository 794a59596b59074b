#pragma once

#include <string>

#include "data/lmdb_writer.h"
#include "data/record.h"

namespace lockstep {

/// Writes records as Caffe Datums. Until `finish`, the database says that it is unfinished.
class DatasetWriter {
 public:
  /// Keys have eight digits, as Caffe's do.
  static constexpr Index most_records = 100'000'000;

  DatasetWriter(const Path& path, DatasetInfo info);

  /// `name`, if there is one, follows the number in the key.
  void add(const Record& record, std::string_view name = "");
  void finish();

 private:
  std::string first_with_info(bool finished) const;

  LmdbWriter database_;
  DatasetInfo info_;
  std::string first_key_;
  std::string first_;
  Index size_ = 0;
};

}  // namespace lockstep
