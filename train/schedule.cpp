#include "train/schedule.h"

#include <algorithm>
#include <cmath>
#include <numbers>

#include "core/error.h"
#include "core/rare_field.h"

namespace lockstep {

Fields Schedule::common_fields() {
  return {optional("type", choice(type, type_names()), "The curve."),
          optional("warmup", period(warmup),
                   "For this long, the rate is also multiplied by (t + 1) / warmup."),
          optional("burn_in", period(burn_in),
                   "Darknet's: for this long, the rate is lr × (t / burn_in)^burn_in_power in "
                   "place of the curve."),
          rare("burn_in_power", number(burn_in_power, 0), "4", "See `burn_in`."),
          rare("offset", integer(offset, 0), "0", "Added to t; Darknet counts from 1.")};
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
              optional("gamma", number(gamma, 0), "lr × gamma^(milestones reached)"),
              optional("scales", list(scales, [](double& scale) { return number(scale, 0); }),
                       "A factor for each milestone, in place of `gamma`.")};
    case Type::exp:
      return {required("gamma", number(gamma, 0), "lr × gamma^t, with t in steps")};
    case Type::inv:
      return {required("gamma", number(gamma, 0), "How fast the rate falls."),
              optional("power", number(power, 0), "lr × (1 + gamma × t)^-power")};
    case Type::poly:
      return {optional("power", number(power, 0), "lr × (1 - progress)^power")};
    case Type::sigmoid:
      return {
          required("step_size", period(step_size), "When the rate is half of `lr`."),
          required("gamma", number(gamma, -no_limit), "lr / (1 + exp(-gamma × (t - step_size)))")};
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
            if (!scales.empty() && scales.size() != milestones.size()) {
              throw InputError("{}: solver.schedule: it has {} milestones, but {} scales",
                               value.place, milestones.size(), scales.size());
            }
            if (type == Type::step && step_size.amount == 0) {
              throw InputError("{}: solver.schedule: 'step_size' must be above 0", value.place);
            }
          },
          [=] { return write_fields(all_fields()); }};
}

double Schedule::rate(double base, Index step, Index steps, Index steps_per_epoch) const {
  step += offset;
  const auto t = static_cast<double>(step);
  if (const auto length = static_cast<double>(burn_in.in_steps(steps_per_epoch)); t < length) {
    return base * std::pow(t / length, burn_in_power);
  }
  const auto warm = static_cast<double>(warmup.in_steps(steps_per_epoch));
  // The curves that end with the run start where the warm-up ends.
  const double progress =
      t <= warm ? 0 : (t - warm) / (std::max(static_cast<double>(steps), t) - warm);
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
      if (scales.empty()) rate *= std::pow(gamma, std::ranges::count_if(milestones, reached));
      for (std::size_t i = 0; i < scales.size(); ++i)
        rate *= reached(milestones[i]) ? scales[i] : 1;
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
    case Type::sigmoid:
      rate /= 1 + std::exp(-gamma * (t - static_cast<double>(step_size.in_steps(steps_per_epoch))));
      break;
    case Type::cosine:
      rate = eta_min + (base - eta_min) * (1 + std::cos(std::numbers::pi * progress)) / 2;
      break;
  }
  return t < warm ? rate * (t + 1) / warm : rate;
}

}  // namespace lockstep
