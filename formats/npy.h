#pragma once

#include <span>
#include <string>
#include <vector>

#include "core/files.h"
#include "core/portable.h"

namespace lockstep {

/// A NumPy file of floats in C order, read some rows at a time.
class NpyFile {
 public:
  /// Throws an InputError unless the file is as long as its header says.
  explicit NpyFile(const Path& path);
  static bool recognizes(const Path& path);

  const std::vector<Index>& dims() const { return dims_; }
  /// Fills `values` from that row on. Safe to call from many threads. `scratch` is the caller's to
  /// keep.
  void read_row(Index row, std::span<float> values, std::vector<double>& scratch) const;

 private:
  std::string name_;
  Descriptor file_;
  std::vector<Index> dims_;
  bool doubles_ = false;
  std::size_t start_ = 0;
  std::size_t row_bytes_ = 0;
};

/// What comes before the values in a file of a float32 matrix.
std::string npy_header(Index rows, Index columns);

}  // namespace lockstep
