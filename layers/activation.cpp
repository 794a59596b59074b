#include "layers/registry.h"

namespace lockstep {
namespace {

class ActivationLayer final : public Layer {
 public:
  explicit ActivationLayer(Activation::Kind kind) : kind_(kind) {}

  Fields fields() override {
    if (kind_ != Activation::Kind::leaky_relu) return {};
    return {
        optional("negative_slope", number(negative_slope_, -no_limit), "The slope below zero.")};
  }

  Shape connect(const std::vector<Shape>& inputs) override { return inputs[0]; }

  bool is_relu() const override { return kind_ == Activation::Kind::relu; }

  double dx_density(double dy_density) const override { return dy_density; }

  View forward(Pass& pass) const override {
    const View y = pass.new_output();
    pass.emit(Activate{activation(), pass.inputs[0], y});
    return y;
  }

  std::vector<View> backward(Pass& pass, View dy) const override {
    const View kept = activation().keeps_output() ? pass.output : pass.inputs[0];
    const View dx = pass.new_like(dy);
    pass.emit(ActivateBackward{activation(), kept, dy, dx});
    return {dx};
  }

 private:
  Activation activation() const { return {kind_, static_cast<float>(negative_slope_)}; }

  Activation::Kind kind_;
  double negative_slope_ = 0.01;
};

}  // namespace

std::unique_ptr<Layer> make_activation(Activation::Kind kind) {
  return std::make_unique<ActivationLayer>(kind);
}

}  // namespace lockstep
