#pragma once

#include <memory>
#include <string>

#include "data/record.h"

namespace lockstep {

/// Reads a source's records for one thread, reusing its buffers.
class SourceReader {
 public:
  virtual ~SourceReader() = default;
  /// The pixels last until the next read.
  virtual Record read(Index index) = 0;
};

/// Samples by number: an LMDB, picture files, or the rows of an array.
class Source {
 public:
  virtual ~Source() = default;

  virtual Index size() const = 0;
  /// Of a batch. Encoded pictures give bytes.
  virtual DataType type() const = 0;
  /// Of its raw records.
  virtual ChannelOrder raw_order() const { return ChannelOrder::unknown; }
  /// A sample's own name: its key, path or row.
  virtual std::string key(Index index) const = 0;
  /// What a complaint about a sample starts with: "datasets/train: record 00041877".
  virtual std::string subject(Index index) const = 0;
  virtual std::unique_ptr<SourceReader> reader() const = 0;
  /// A source whose samples need no preparing may give consecutive ones at once, as rows of a
  /// batch. Returns whether it did.
  virtual bool read_rows(Range /*samples*/, std::span<std::byte> /*rows*/) const { return false; }
};

}  // namespace lockstep
