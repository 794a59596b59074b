#include "layers/registry.h"

namespace lockstep {
namespace {

class DropoutLayer final : public Layer {
 public:
  Fields fields() override {
    return {optional("p", number(probability_, 0, 1), "The chance that a value is zeroed.")};
  }

  Shape connect(const std::vector<Shape>& inputs) override { return inputs[0]; }

  double dx_density(double dy_density) const override { return dy_density; }
  double y_density(double x_density) const override { return x_density; }

  View forward(Pass& pass) const override { return mask(pass, pass.inputs[0]); }
  std::vector<View> backward(Pass& pass, View dy) const override { return {mask(pass, dy)}; }

 private:
  View mask(const Pass& pass, View x) const {
    if (!pass.training || probability_ == 0) return x;
    const View y = pass.new_like(x);
    pass.emit(
        Dropout{{static_cast<float>(probability_), pass.random}, pass.batch, pass.state, x, y});
    return y;
  }

  double probability_ = 0.5;
};

}  // namespace

std::unique_ptr<Layer> make_dropout() { return std::make_unique<DropoutLayer>(); }

}  // namespace lockstep
