#include "layers/registry.h"

namespace lockstep {
namespace {

/// Each row of the weights is laid out like one input sample, so flattening moves no data.
class Linear final : public Layer {
 public:
  Fields fields() override {
    return {required("units", integer(units_, 1), "Outputs."),
            optional("bias", flag(bias_), "Whether to add a learned bias."), init_field(init_)};
  }

  Shape connect(const std::vector<Shape>& inputs) override {
    input_ = inputs[0];
    return {units_};
  }

  std::vector<Parameter> parameters() const override {
    return with_bias(
        {"weight", {units_, input_.size()}, units_, input_, init_, input_.size(), units_}, bias_);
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
                     .b = pass.parameters[0],
                     .bias = pass.bias(),
                     .c = y});
    return y;
  }

  std::vector<View> backward(Pass& pass, View dy) const override {
    if (bias_) pass.emit(ColumnSum{dy, pass.gradients[1]});
    pass.emit(MatMul{.m = units_,
                     .n = input_.size(),
                     .k = pass.batch,
                     .transpose_a = true,
                     .a = dy,
                     .b = pass.inputs[0],
                     .c = pass.gradients[0]});
    if (!pass.needs_input_gradient) return {};
    const View dx = pass.new_like(pass.inputs[0]);
    pass.emit(MatMul{.m = pass.batch,
                     .n = input_.size(),
                     .k = units_,
                     .a = dy,
                     .b = pass.parameters[0],
                     .c = dx});
    return {dx};
  }

 private:
  int units_ = 0;
  bool bias_ = true;
  Init init_ = Init::pytorch;
  Shape input_;
};

}  // namespace

std::unique_ptr<Layer> make_linear() { return std::make_unique<Linear>(); }

}  // namespace lockstep
