#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "train/period.h"

namespace lockstep {

/// How the learning rate changes over a run.
struct Schedule {
  enum class Type : std::uint8_t { constant, step, multistep, exp, inv, poly, cosine, sigmoid };
  static std::vector<std::string> type_names() {
    return {"constant", "step", "multistep", "exp", "inv", "poly", "cosine", "sigmoid"};
  }

  Type type = Type::constant;
  Period warmup{};
  double gamma = 0.1;
  double power = 1;
  double eta_min = 0;
  Period step_size{};
  std::vector<Period> milestones{};
  std::vector<double> scales{};
  Index offset = 0;
  Period burn_in{};
  double burn_in_power = 4;

  bool varies() const { return type != Type::constant || warmup.amount > 0 || burn_in.amount > 0; }

  /// The keys that every type takes, and those that this one adds.
  Fields common_fields();
  Fields own_fields();
  Codec codec();
  /// `schedule: cosine` is short for `schedule: {type: cosine}`.
  static Value spelled_out(const Value& value);

  /// The rate of a step, counted from 0, in a run of `steps`.
  double rate(double base, Index step, Index steps, Index steps_per_epoch) const;
};

}  // namespace lockstep
