#include "train/schedule.h"

#include <algorithm>
#include <cmath>
#include <numbers>

#include "core/error.h"

namespace lockstep {

Fields Schedule::common_fields() {
  return {optional("type", choice(type, type_names()), "The curve."),
          optional("warmup", period(warmup),
                   "For this long, the rate is also multiplied by (t + 1) / warmup.")};
}

Fields Schedule::own_fields() {
  switch (type) {
    case Type::constant:
      return {};
    case Type::step:
      return {required("step_size", period(step_size), "How often the rate drops."),
              optional("gamma", number(gamma, 0), "lr × gamma^floor(t / step_size)")};
    case Type::multistep:
      return {required("milestones", list(milestones, period), "When the rate drops."),
              optional("gamma", number(gamma, 0), "lr × gamma^(milestones reached)")};
    case Type::exp:
      return {required("gamma", number(gamma, 0), "lr × gamma^t, with t in steps")};
    case Type::inv:
      return {required("gamma", number(gamma, 0), "How fast the rate falls."),
              optional("power", number(power, 0), "lr × (1 + gamma × t)^-power")};
    case Type::poly:
      return {optional("power", number(power, 0), "lr × (1 - progress)^power")};
    case Type::cosine:
      return {optional("eta_min", number(eta_min, 0),
                       "eta_min + (lr - eta_min) × (1 + cos(π × progress)) / 2")};
  }
  return {};
}

Value Schedule::spelled_out(const Value& value) {
  if (!value.is(Value::Kind::scalar)) return value;
  Value section{.kind = Value::Kind::map, .key = value.key, .place = value.place};
  section.set("type", value);
  return section;
}

Codec Schedule::codec() {
  const auto all_fields = [this] { return common_fields() + own_fields(); };
  return {"a section",
          [=, this](const Value& value) {
            const Value section = spelled_out(value);
            read_field(common_fields().front(), section, "solver.schedule");
            read_fields(all_fields(), section, "solver.schedule");
            if (type == Type::step && step_size.amount == 0) {
              throw InputError("{}: solver.schedule: 'step_size' must be above 0", value.place);
            }
          },
          [=] { return write_fields(all_fields()); }};
}

double Schedule::rate(double base, Index step, Index steps, Index steps_per_epoch) const {
  const auto t = static_cast<double>(step);
  const auto warm = static_cast<double>(warmup.in_steps(steps_per_epoch));
  // The curves that end with the run start where the warm-up ends.
  const double progress = t <= warm ? 0 : (t - warm) / (static_cast<double>(steps) - warm);
  const auto reached = [&](const Period& milestone) {
    return milestone.in_steps(steps_per_epoch) <= step;
  };

  double rate = base;
  switch (type) {
    case Type::constant:
      break;
    case Type::step:
      rate *= std::pow(gamma, step / step_size.in_steps(steps_per_epoch));
      break;
    case Type::multistep:
      rate *= std::pow(gamma, std::ranges::count_if(milestones, reached));
      break;
    case Type::exp:
      rate *= std::pow(gamma, t);
      break;
    case Type::inv:
      rate *= std::pow(1 + gamma * t, -power);
      break;
    case Type::poly:
      rate *= std::pow(1 - progress, power);
      break;
    case Type::cosine:
      rate = eta_min + (base - eta_min) * (1 + std::cos(std::numbers::pi * progress)) / 2;
      break;
  }
  return t < warm ? rate * (t + 1) / warm : rate;
}

}  // namespace lockstep
