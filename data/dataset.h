#pragma once

#include <cstdint>
#include <memory>
#include <string>

#include "data/lmdb_reader.h"
#include "data/source.h"

namespace lockstep {

/// An LMDB of Caffe Datums.
class Dataset final : public Source {
 public:
  explicit Dataset(const Path& path);

  Index size() const override { return database_.size(); }
  DataType type() const override { return first_.type; }
  ChannelOrder raw_order() const override { return info_.order; }
  std::string key(Index index) const override { return database_.key(index); }
  std::string subject(Index index) const override;
  std::unique_ptr<SourceReader> reader() const override;

  const std::string& name() const { return database_.name(); }
  std::size_t file_bytes() const { return database_.file_bytes(); }
  const DatasetInfo& info() const { return info_; }
  /// Of the first record.
  bool encoded() const { return first_.encoded; }

  /// Tells datasets apart, from the size and a sample of the records, wherever they are stored.
  std::uint64_t fingerprint() const;
  /// Whether, in a sample of the records, neighbours share a label far more often than by chance.
  bool labels_come_in_runs() const;

 private:
  class Reader;

  LmdbReader database_;
  Record first_;
  DatasetInfo info_;
};

}  // namespace lockstep
