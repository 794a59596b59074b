#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <vector>

#include "data/sample_maker.h"

namespace lockstep {

/// A source's vectors of floats, held in memory from their first reading. A small network learns
/// from one in less time than it takes to parse its record. It is for one thread at a time.
class KeptRows {
 public:
  KeptRows(Index samples, const Preparation& preparation);

  /// The memory that it comes to take.
  static std::size_t bytes(Index samples, const Preparation& preparation);

  /// Reads those that it does not yet have.
  void keep(Range samples, SampleMaker& maker);
  /// Copies samples that it has into a batch's arrays, from `row` on.
  void copy(Range samples, Index row, std::span<RowInfo> rows, std::span<std::byte> pixels,
            std::span<float> targets) const;

 private:
  struct Free {
    void operator()(void* memory) const { ::operator delete(memory); }
  };

  std::size_t row_bytes_;
  std::size_t row_targets_;
  std::vector<std::int32_t> labels_;         ///< padding_label until the sample is read.
  std::unique_ptr<std::byte, Free> pixels_;  ///< Left untouched, as a rank may need only a part.
  std::vector<float> targets_;
};

}  // namespace lockstep
