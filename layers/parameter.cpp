#include "layers/parameter.h"

#include <cmath>
#include <numeric>

#include "core/error.h"
#include "core/rare_field.h"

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
      return normal(1) * static_cast<float>(amount) + static_cast<float>(mean);
    case Kind::uniform:
      return uniform(1) * static_cast<float>(amount) + static_cast<float>(mean);
    case Kind::constant:
      return static_cast<float>(amount);
    case Kind::zeros:
      break;
  }
  return 0;
}

Fields Weights::fields() {
  return {
      optional("bias", flag(bias), "Whether to add a learned bias."),
      optional("init",
               choice(init, {"pytorch", "lecun_uniform", "lecun_normal", "xavier_uniform",
                             "xavier_normal", "kaiming_uniform", "kaiming_normal",
                             "kaiming_normal_fan_out", "normal", "uniform", "zeros"}),
               "How its weights start; see [Models](models.md#starting-weights)."),
      optional("init_std", number(init_std, 0), "For `normal` and `uniform`; 0.01 if left out."),
      rare("init_mean", number(init_mean, -no_limit), "0", "For `normal` and `uniform`."),
      optional("bias_init", number(bias_init, -no_limit),
               "Where the bias starts. With `init: pytorch`, 0 draws it like the weights."),
      rare("bias_init_std", number(bias_init_std, 0), "0",
           "Draws the bias from a normal distribution about that.")};
}

std::vector<Parameter> Weights::parameters(const std::vector<Index>& outputs,
                                           const std::vector<Index>& row_dims, const Shape& row,
                                           Index spread) const {
  if ((init_std >= 0 || init_mean != 0) && init != Init::Kind::normal &&
      init != Init::Kind::uniform) {
    throw InputError("'{}' has no effect without 'init: normal' or 'init: uniform'",
                     init_std >= 0 ? "init_std" : "init_mean");
  }
  const Index rows = std::accumulate(outputs.begin(), outputs.end(), Index{1}, std::multiplies());
  const Init drawn{init, init_std >= 0 ? init_std : 0.01, row.size(), outputs.back() * spread,
                   init_mean};
  std::vector<Parameter> all{{"weight", outputs, rows, row, drawn}};
  all[0].dims.insert(all[0].dims.end(), row_dims.begin(), row_dims.end());
  if (bias) {
    const bool alike = init == Init::Kind::pytorch && bias_init == 0 && bias_init_std == 0;
    const Init own{.kind = Init::Kind::normal, .amount = bias_init_std, .mean = bias_init};
    all.push_back({"bias", outputs, rows, {1}, alike ? drawn : own});
  }
  return all;
}

}  // namespace lockstep
