#pragma once

#include <array>
#include <cmath>
#include <map>
#include <span>

#include "runtime/math/rules.h"

namespace lockstep {

/// Sums over samples. They are kept as sums, so that those of ranks and batches add up exactly.
class Tally {
 public:
  /// By (label, guess), how many samples had them. A NaN guesses -1.
  std::map<std::pair<std::int32_t, std::int32_t>, Index> confusions;
  /// Whether the samples have classes. If not, only the loss means anything.
  bool labelled = true;

  void add(const Score& score) {
    const bool sound = !std::isnan(score.loss);
    sums_[0] += 1;
    sums_[1] += score.loss;
    sums_[2] += sound && score.place < 1 ? 1 : 0;
    sums_[3] += sound && score.place < 5 ? 1 : 0;
    if (labelled) ++confusions[{score.label, sound ? score.guess : -1}];
  }

  /// For adding up over the ranks.
  std::span<double> sums() { return sums_; }

  Index count() const { return static_cast<Index>(sums_[0]); }

  double loss() const { return sums_[1] / sums_[0]; }
  double top1() const { return labelled ? sums_[2] / sums_[0] : NAN; }
  double top5() const { return labelled ? sums_[3] / sums_[0] : NAN; }

 private:
  std::array<double, 4> sums_{};
};

}  // namespace lockstep
