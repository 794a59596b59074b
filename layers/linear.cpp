#include "layers/registry.h"

namespace lockstep {
namespace {

/// Each row of the weights is laid out like one input sample, so flattening moves no data.
class Linear final : public Layer {
 public:
  Fields fields() override {
    return Fields{required("units", integer(units_, 1), "Outputs.")} + weights_.fields();
  }

  Shape connect(const std::vector<Shape>& inputs) override {
    input_ = inputs[0];
    return {units_};
  }

  std::vector<Parameter> parameters(const Shape& /*output*/) const override {
    return weights_.parameters({units_}, {input_.size()}, input_, 1);
  }

  double multiply_adds() const override { return static_cast<double>(input_.size()) * units_; }

  bool can_absorb_relu() const override { return true; }

  View forward(Pass& pass) const override {
    const View y = pass.new_output();
    pass.emit(MatMul{.m = pass.batch,
                     .n = units_,
                     .k = input_.size(),
                     .transpose_b = true,
                     .relu = pass.absorbs_relu,
                     .a = pass.inputs[0],
                     .b = pass.weight_operand,
                     .bias = pass.parameter(1),
                     .c = y,
                     .tf32 = pass.tf32()});
    return y;
  }

  std::vector<View> backward(Pass& pass, View dy) const override {
    if (pass.gradient(1)) pass.emit_aside(ColumnSum{dy, pass.gradients[1]});
    if (pass.learns) {
      pass.emit_aside(MatMul{.m = units_,
                             .n = input_.size(),
                             .k = pass.batch,
                             .transpose_a = true,
                             .a = dy,
                             .b = pass.inputs[0],
                             .c = pass.gradients[0],
                             .tf32 = pass.tf32()});
    }
    if (!pass.needs_input_gradient) return {};
    const View dx = pass.new_like(pass.inputs[0]);
    pass.emit(MatMul{.m = pass.batch,
                     .n = input_.size(),
                     .k = units_,
                     .a = dy,
                     .b = pass.weight_operand,
                     .c = dx,
                     .tf32 = pass.tf32()});
    return {dx};
  }

 private:
  int units_ = 0;
  Weights weights_;
  Shape input_;
};

}  // namespace

std::unique_ptr<Layer> make_linear() { return std::make_unique<Linear>(); }

}  // namespace lockstep
