#include "layers/parameter.h"

#include <cmath>

#include "core/error.h"

namespace lockstep {

float Init::draw(Random stream, std::uint32_t element) const {
  const auto in = static_cast<float>(fan_in);
  const auto out = static_cast<float>(fan_out);
  const auto uniform = [&](float variance) {
    return (2 * stream.uniform(2 * element) - 1) * std::sqrt(3 * variance);
  };
  const auto normal = [&](float variance) { return stream.normal(element) * std::sqrt(variance); };
  switch (kind) {
    case Kind::pytorch:
      return uniform(1 / (3 * in));
    case Kind::lecun_uniform:
      return uniform(1 / in);
    case Kind::lecun_normal:
      return normal(1 / in);
    case Kind::xavier_uniform:
      return uniform(2 / (in + out));
    case Kind::xavier_normal:
      return normal(2 / (in + out));
    case Kind::kaiming_uniform:
      return uniform(2 / in);
    case Kind::kaiming_normal:
      return normal(2 / in);
    case Kind::kaiming_normal_fan_out:
      return normal(2 / out);
    case Kind::normal:
      return normal(1) * static_cast<float>(amount);
    case Kind::constant:
      return static_cast<float>(amount);
    case Kind::zeros:
      break;
  }
  return 0;
}

Fields Weights::fields() {
  return {optional("bias", flag(bias), "Whether to add a learned bias."),
          optional("init",
                   choice(init, {"pytorch", "lecun_uniform", "lecun_normal", "xavier_uniform",
                                 "xavier_normal", "kaiming_uniform", "kaiming_normal",
                                 "kaiming_normal_fan_out", "normal", "zeros"}),
                   "How its weights start; see [Models](models.md#starting-weights)."),
          optional("init_std", number(init_std, 0), "For `init: normal`; 0.01 if left out."),
          optional("bias_init", number(bias_init, -no_limit),
                   "Where the bias starts. With `init: pytorch`, 0 draws it like the weights.")};
}

std::vector<Parameter> Weights::parameters(std::vector<Index> dims, const Shape& row,
                                           Index spread) const {
  if (init_std >= 0 && init != Init::Kind::normal) {
    throw InputError("'init_std' has no effect without 'init: normal'");
  }
  const Index rows = dims.front();
  const Init drawn{init, init_std >= 0 ? init_std : 0.01, row.size(), rows * spread};
  std::vector<Parameter> all{{"weight", std::move(dims), rows, row, drawn}};
  if (bias) {
    const bool alike = init == Init::Kind::pytorch && bias_init == 0;
    all.push_back(Parameter::per_channel("bias", rows, alike ? drawn : Init::constant(bias_init)));
  }
  return all;
}

}  // namespace lockstep
