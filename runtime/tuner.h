#pragma once

#include <map>
#include <string>

#include "runtime/backend.h"

namespace lockstep {

/// For each problem on each device, the name of the candidate that was chosen.
using Choices = std::map<std::string, std::string>;

/// Chooses among a backend's ways to do an op by running them. A candidate is taken only if it
/// gives what the plain way does. A choice that is known is never timed again, since another one
/// could round differently.
class Tuner {
 public:
  /// Unless it `times`, a problem that is not known is done the plain way.
  Tuner(Backend& backend, const Optimizations& optimize, Choices known, bool times = true);

  Kernel prepare(const Op& op, Lane lane);

  /// Those of the ops prepared so far.
  const Choices& used() const { return used_; }

 private:
  std::string fastest(const Op& op, Lane lane, const std::vector<Candidate>& candidates);

  Backend& backend_;
  Optimizations optimize_;
  Choices known_, used_;
  bool times_;
};

}  // namespace lockstep
