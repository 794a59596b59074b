#pragma once

#include <cmath>
#include <cstdint>
#include <string>
#include <vector>

#include "train/sweep/variants.h"

namespace lockstep {

/// How a variant ended. A figure that it does not have is NaN.
struct Standing {
  enum class State : std::uint8_t { done, diverged, failed, unfinished };

  int variant = 0;
  State state = State::unfinished;
  ExitStatus status = ExitStatus::done;  ///< What `train` would have exited with.
  bool evaluated = false;
  bool has_best = false;  ///< The figures are then those of best.safetensors.
  Index step = 0;
  double top1 = NAN, top5 = NAN, loss = NAN, train_loss = NAN;

  /// "done at step 900, training loss 0.0312", or only the state.
  std::string summary() const;
};

/// From the run folder of a variant that is done or has diverged. Any other is unfinished.
Standing read_standing(int variant, const RunConfig& run);

/// The variants of a sweep, best first.
class Ranking {
 public:
  Ranking(const Variants& variants, std::vector<Standing> standings);

  std::string table() const;
  std::string json() const;

 private:
  struct Measure;

  const Measure& choose_measure(RunConfig::Measure monitor) const;
  bool ranked(const Standing& standing) const;
  Path model_path(const Standing& standing) const;

  const Variants& variants_;
  std::vector<Standing> standings_;
  const Measure& measure_;
};

}  // namespace lockstep
