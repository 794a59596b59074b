#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "core/fields.h"
#include "core/random.h"

namespace lockstep {

/// How a tensor's values start.
struct Init {
  enum class Kind : std::uint8_t {
    pytorch,
    lecun_uniform,
    lecun_normal,
    xavier_uniform,
    xavier_normal,
    kaiming_uniform,
    kaiming_normal,
    kaiming_normal_fan_out,
    normal,
    uniform,
    zeros,
    constant
  };

  Kind kind = Kind::pytorch;
  double amount = 0;  ///< The deviation of `normal` or `uniform`, or the value of `constant`.
  Index fan_in = 1;
  Index fan_out = 1;
  double mean = 0;  ///< Of `normal` or `uniform`.

  static Init constant(double value) { return {Kind::constant, value}; }
  float draw(Random stream, std::uint32_t element) const;
};

/// A tensor of a model. Files hold it as `rows` x C, H, W, and a program as `rows` x H, W, C.
struct Parameter {
  std::string name;         ///< "weight" from a layer; the graph makes it "conv1.weight".
  std::vector<Index> dims;  ///< PyTorch's.
  Index rows = 1;
  Shape row{1};
  Init init{};
  /// Set for a running statistic, which is not learned: the share that each step's value gets.
  double momentum = -1;
  bool debiased = false;  ///< The statistic owes nothing to its starting value.
  Index offset = 0;       ///< In the arena, in floats; the graph sets it.

  static Parameter per_channel(std::string name, Index channels, const Init& init) {
    return {std::move(name), {channels}, channels, {1}, init};
  }

  Index size() const { return rows * row.size(); }
  bool statistic() const { return momentum >= 0; }
};

/// The settings that conv and linear share.
struct Weights {
  bool bias = true;
  Init::Kind init = Init::Kind::pytorch;
  double init_std = -1;
  double bias_init = 0;
  double init_mean = 0;
  double bias_init_std = 0;

  Fields fields();
  /// The weight, which is a `row` of `row_dims` for each of `outputs`, and the bias if there is
  /// one. `spread` outputs per row see each input.
  std::vector<Parameter> parameters(const std::vector<Index>& outputs,
                                    const std::vector<Index>& row_dims, const Shape& row,
                                    Index spread) const;
};

}  // namespace lockstep
