#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "core/fields.h"
#include "runtime/program.h"

namespace lockstep {

/// How a layer's weights start. All but the first start its bias at zero.
enum class Init : std::uint8_t { pytorch, lecun_uniform, xavier_uniform, kaiming_normal, zeros };

inline Field init_field(Init& init) {
  return optional(
      "init",
      choice(init, {"pytorch", "lecun_uniform", "xavier_uniform", "kaiming_normal", "zeros"}),
      "How its weights start; see [Configs](configs.md#starting-weights).");
}

/// A learned tensor. Files hold it as `rows` x C, H, W, and a program as `rows` x H, W, C.
struct Parameter {
  std::string name;         ///< "weight" from a layer; the graph makes it "conv1.weight".
  std::vector<Index> dims;  ///< PyTorch's.
  Index rows = 1;
  Shape row{1};
  Init init = Init::pytorch;
  Index fan_in = 1;
  Index fan_out = 1;
  Index offset = 0;  ///< In the arena, in floats; the graph sets it.

  Index size() const { return rows * row.size(); }
};

/// A layer's weight and, if it has one, the bias that goes with it.
inline std::vector<Parameter> with_bias(const Parameter& weight, bool bias) {
  if (!bias) return {weight};
  const Init init = weight.init == Init::pytorch ? Init::pytorch : Init::zeros;
  return {weight, {"bias", {weight.rows}, weight.rows, {1}, init, weight.fan_in, weight.fan_out}};
}

/// One layer's part in one program. The layer emits its ops through it.
struct Pass {
  Program* program = nullptr;
  std::string layer{};
  int batch = 1;
  bool training = false;
  Random random = Random();
  View state{};

  std::vector<View> inputs{};
  Shape output_shape{};
  /// In the order that the layer declared them.
  std::vector<View> parameters{};
  std::vector<View> gradients{};
  bool needs_input_gradient = false;
  double dy_density = 0;      ///< The share of the output's gradient that may not be zero.
  bool absorbs_relu = false;  ///< Forward also does the ReLU that follows it.

  View output{};  ///< What forward returned.
  View saved{};   ///< Anything else that forward keeps for backward.

  void emit(const Op& op) const { program->instructions.push_back({op, Lane::compute, layer}); }
  View new_output() const {
    return program->transient(batch * output_shape.size() * sizeof(float));
  }
  View new_like(const View& view) const { return program->transient(view.bytes); }
  /// Emits the additions, if there is more than one term.
  View sum(const std::vector<View>& terms) const {
    View total = terms.front();
    for (std::size_t i = 1; i < terms.size(); ++i) {
      const Add add{total, terms[i], new_like(total)};
      emit(add);
      total = add.sum;
    }
    return total;
  }
  /// The second parameter, if there is one.
  View bias() const { return parameters.size() > 1 ? parameters[1] : View{}; }
};

/// A kind of layer: its keys, its shapes, and the ops that it stands for. It holds no device code.
class Layer {
 public:
  virtual ~Layer() = default;

  /// The table is bound to this object's members.
  virtual Fields fields() { return {}; }
  /// Whether it takes two or more inputs; otherwise exactly one.
  virtual bool joins() const { return false; }

  /// Called once, after the fields are read. Returns the output's shape, or throws an InputError to
  /// which the graph adds the layer's name and place.
  virtual Shape connect(const std::vector<Shape>& inputs) = 0;
  virtual std::vector<Parameter> parameters() const { return {}; }
  /// Per sample, in forward.
  virtual double multiply_adds() const { return 0; }

  /// The share of an input's gradient that may not be zero, given that of the output's.
  virtual double dx_density(double /*dy_density*/) const { return 1; }
  virtual bool is_relu() const { return false; }
  virtual bool can_absorb_relu() const { return false; }

  /// Returns the output, which may be one of the inputs.
  virtual View forward(Pass& pass) const = 0;
  /// Writes the parameters' gradients, and returns one for each input if they are needed.
  virtual std::vector<View> backward(Pass& pass, View dy) const = 0;
};

/// The most values that one sample may have at any layer, and that one parameter may have.
inline constexpr Index most_values = Index{1} << 30;

}  // namespace lockstep
