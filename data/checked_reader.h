#pragma once

#include <memory>
#include <span>

#include "data/preparation.h"
#include "data/source.h"

namespace lockstep {

/// Reads a source's records for a model, with their labels as that numbers them. For one thread.
class CheckedReader {
 public:
  CheckedReader(const Source& source, const Preparation& preparation);

  /// Throws if the sample does not suit the model, as far as that shows without decoding it.
  Record read(Index sample);
  /// Of the sample that was last read, if the labels are by_targets.
  std::span<const float> targets() const { return targets_; }

 private:
  void take_targets(Index sample, const LabelRule& rule, Record& record);

  const Source& source_;
  const Preparation& preparation_;
  std::unique_ptr<SourceReader> reader_;
  float label_target_ = 0;
  std::span<const float> targets_;
};

}  // namespace lockstep
