#pragma once

#include <cstdint>
#include <memory>
#include <string>

#include "data/lmdb_reader.h"
#include "data/record.h"

namespace lockstep {

namespace proto {
class Datum;
}

/// The labels that a model can learn, and the layer that sets that limit.
struct LabelLimit {
  int classes = 0;
  std::string layer;
};

/// An LMDB of Caffe Datums.
class Dataset {
 public:
  explicit Dataset(const Path& path);

  const std::string& name() const { return database_.name(); }
  Index size() const { return database_.size(); }
  std::size_t file_bytes() const { return database_.file_bytes(); }
  const DatasetInfo& info() const { return info_; }

  /// Of the first record, which all others must match.
  const Shape& shape() const { return first_.shape; }
  DataType type() const { return first_.type; }
  bool encoded() const { return first_.encoded; }

  /// Throws unless the records can feed a model with this input. A vector takes any shape of its
  /// size.
  void check_fits(const Shape& input) const;

  /// Tells datasets apart, from the size and a sample of the records, wherever they are stored.
  std::uint64_t fingerprint() const;

 private:
  friend class RecordReader;

  LmdbReader database_;
  Record first_;
  DatasetInfo info_;
};

/// Reads and checks records for one thread, reusing its buffers.
class RecordReader {
 public:
  explicit RecordReader(const Dataset& dataset);
  RecordReader(const RecordReader&) = delete;
  RecordReader& operator=(const RecordReader&) = delete;
  ~RecordReader();

  /// The pixels last until the next read.
  Record read(Index index);
  /// Also checks that the record is like the first, and that its label is in range.
  Record read_sample(Index index, const LabelLimit& limit);

 private:
  friend class Dataset;

  [[noreturn]] void fail(Index index, const std::string& complaint) const;

  const Dataset& dataset_;
  std::string value_;
  std::unique_ptr<proto::Datum> datum_;
};

}  // namespace lockstep
