#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "layers/parameter.h"
#include "runtime/optimizations.h"
#include "runtime/precision.h"
#include "runtime/program.h"

namespace lockstep {

/// One layer's part in one program. The layer emits its ops through it.
struct Pass {
  Program* program = nullptr;
  std::string layer{};
  int batch = 1;
  Precision precision = Precision::fp32;
  Optimizations optimize{};
  bool training = false;
  bool learns = false;   ///< It is training, and the layer has tensors that are not frozen.
  bool reduces = false;  ///< There are other ranks.
  Random random = Random();
  View state{};

  std::vector<View> inputs{};
  Shape output_shape{};
  /// In the order that the layer declared them. A statistic's "gradient" takes its new value.
  std::vector<View> parameters{};
  std::vector<View> gradients{};
  View weight_operand{};  ///< The first parameter, in the type that a product takes it in.

  bool needs_input_gradient = false;
  double dy_density = 0;      ///< The share of the output's gradient that may not be zero.
  double x_density = 1;       ///< The same of its first input.
  bool absorbs_relu = false;  ///< Forward also does the ReLU that follows it.

  /// It does that ReLU's backward too. It then adds a second input before the ReLU, and `more_dy`
  /// to its gradient.
  bool gates = false;
  View more_dy{};
  std::optional<ChannelAffine> recipe{};  ///< Makes the output again, from what backward keeps.
  View output{};                          ///< What forward returned.
  std::vector<View> saved{};              ///< Anything else that forward keeps for backward.

  /// These are absent past the last one.
  View parameter(std::size_t i) const { return i < parameters.size() ? parameters[i] : View{}; }
  View gradient(std::size_t i) const { return i < gradients.size() ? gradients[i] : View{}; }
  bool tf32() const { return precision == Precision::tf32; }
  ChannelLayout channel_layout() const {
    return {batch, output_shape.extent.area(), output_shape.channels};
  }

  void emit(const Op& op, Lane lane = Lane::compute) const {
    program->instructions.push_back({op, lane, layer});
  }
  /// For the gradient of a parameter, which the rest of backward does not wait for.
  void emit_aside(const Op& op) const {
    emit(op, optimize.side_stream ? Lane::side : Lane::compute);
  }

  View new_output() const {
    return program->transient(batch * output_shape.size(), activation_type(precision));
  }
  View new_like(const View& view) const { return program->transient(view.count(), view.type); }
  View new_channel_sums() const {
    return program->transient(Index{2} * output_shape.channels, DataType::float64);
  }

  /// Emits the additions, if there is more than one term.
  View sum(const std::vector<View>& terms, bool relu = false) const {
    View total = terms.front();
    for (std::size_t i = 1; i < terms.size(); ++i) {
      const Add add{total, terms[i], new_like(total), relu && i + 1 == terms.size()};
      emit(add);
      total = add.sum;
    }
    return total;
  }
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
  virtual std::vector<Parameter> parameters(const Shape& /*output*/) const { return {}; }
  /// Per sample, in forward.
  virtual double multiply_adds() const { return 0; }

  /// The share of an input's gradient that may not be zero, given that of the output's.
  virtual double dx_density(double /*dy_density*/) const { return 1; }
  /// The same of the output, given that of the first input.
  virtual double y_density(double /*x_density*/) const { return 1; }
  virtual bool is_relu() const { return false; }
  virtual bool is_sum() const { return false; }
  /// Whether the loss does this layer's work itself, and so reads its input.
  virtual bool is_part_of(Loss /*loss*/) const { return false; }
  virtual bool can_absorb_relu() const { return false; }
  /// See Pass::gates.
  virtual bool can_gate(const Pass& /*pass*/) const { return false; }

  /// Returns the output, which may be one of the inputs.
  virtual View forward(Pass& pass) const = 0;
  /// Writes the parameters' gradients, and returns one for each input if they are needed.
  virtual std::vector<View> backward(Pass& pass, View dy) const = 0;
};

/// The most values that one sample may have at any layer, and that one parameter may have.
inline constexpr Index most_values = Index{1} << 30;

}  // namespace lockstep
