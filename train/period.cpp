#include "train/period.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

namespace lockstep {

Index Period::in_steps(Index steps_per_epoch) const {
  if (unit == Unit::unset || unit == Unit::seconds) return 0;
  const double steps =
      unit == Unit::epochs ? amount * static_cast<double>(steps_per_epoch) : amount;
  // A product such as 0.07 x 100 comes out a hair above the whole number that it stands for.
  return static_cast<Index>(std::ceil(std::min(steps * (1 - 1e-15), 1e18)));
}

bool Period::ends_at(Index step, Index steps_per_epoch) const {
  const Index steps = in_steps(steps_per_epoch);
  return steps > 0 && step % steps == 0;
}

Codec period(Period& target) {
  static const std::string expected = "steps (500) or epochs (5 epochs)";
  return {expected,
          [&target](const Value& value) {
            const auto [amount, unit] = read_quantity(value, expected);
            const bool epochs = unit == "epoch" || unit == "epochs";
            const bool steps = unit.empty() || unit == "step" || unit == "steps";
            const bool sound = epochs || (steps && amount == std::floor(amount));
            if (amount < 0 || !sound) {
              value.reject(expected);
            }
            const auto step_unit = unit.empty() ? Period::Unit::bare : Period::Unit::steps;
            target = {epochs ? Period::Unit::epochs : step_unit, amount};
          },
          [&target] {
            if (target.unit == Period::Unit::unset) return Value{};
            const char* unit = target.unit == Period::Unit::epochs ? " epochs" : "";
            if (target.unit == Period::Unit::steps) unit = " steps";
            return Value::scalar(fmt::format("{}{}", target.amount, unit));
          },
          [] { return Form{Form::Kind::text}; }};
}

Codec period_or_duration(Period& target) {
  static const std::string expected = "steps (500), epochs (5 epochs) or a duration (10m)";
  return {expected,
          [&target](const Value& value) {
            const std::string unit = read_quantity(value, expected).unit;
            const bool timed =
                !unit.empty() && !unit.starts_with("step") && !unit.starts_with("ep");
            target.unit = Period::Unit::seconds;
            try {
              (timed ? duration(target.amount) : period(target)).read(value);
            } catch (const BadValue&) {
              value.reject(expected);
            }
          },
          [&target] {
            const bool timed = target.unit == Period::Unit::seconds;
            return (timed ? duration(target.amount) : period(target)).write();
          },
          [] { return Form{Form::Kind::text}; }};
}

}  // namespace lockstep
