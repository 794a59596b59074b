#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "core/random.h"
#include "data/augmentation.h"

namespace lockstep {

/// The labels that a model can learn, and the layer that sets that limit.
struct LabelRule {
  int classes = 0;
  std::string layer;
  /// The model's number for each of a dataset's labels; empty if they are the same.
  std::vector<std::int32_t> renumbered{};
  /// The loss takes a number for each output: a record's targets, or else its label.
  bool by_targets = false;
  bool probabilities = false;  ///< Those must lie from 0 to 1.
  bool labelled = true;        ///< The labels stand for classes.
};

class KeptRows;

/// All that turns a record into a row of a batch.
struct Preparation {
  Shape input;
  std::optional<LabelRule> labels{};  ///< Without it, labels are not read.
  Framing framing{};
  Augmentation augmentation{};
  std::vector<std::uint8_t> mean_color{};  ///< What erasing leaves, per channel.
  Random random = Random();
  std::shared_ptr<KeptRows> kept{};  ///< If there are any, a Loader uses them, and no threads.

  bool by_targets() const { return labels && labels->by_targets; }
};

}  // namespace lockstep
