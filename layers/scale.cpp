#include "layers/registry.h"

namespace lockstep {
namespace {

class Scale final : public Layer {
 public:
  Fields fields() override {
    return {optional("bias", flag(bias_), "Whether to add a learned bias."),
            optional("weight_init", number(weight_init_, -no_limit), "Where the weights start.")};
  }

  Shape connect(const std::vector<Shape>& inputs) override { return inputs[0]; }

  std::vector<Parameter> parameters(const Shape& output) const override {
    std::vector all{
        Parameter::per_channel("weight", output.channels, Init::constant(weight_init_))};
    if (bias_) all.push_back(Parameter::per_channel("bias", output.channels, Init::constant(0)));
    return all;
  }

  double dx_density(double dy_density) const override { return dy_density; }
  bool can_absorb_relu() const override { return true; }

  View forward(Pass& pass) const override {
    const View y = pass.new_output();
    pass.emit(ChannelAffine{pass.channel_layout(),
                            pass.absorbs_relu,
                            pass.state,
                            pass.inputs[0],
                            {},
                            pass.parameter(0),
                            pass.parameter(1),
                            y});
    return y;
  }

  std::vector<View> backward(Pass& pass, View dy) const override {
    const ChannelLayout layout = pass.channel_layout();
    if (pass.learns) {
      pass.emit(ChannelSums{layout,
                            pass.state,
                            pass.inputs[0],
                            pass.new_channel_sums(),
                            dy,
                            {},
                            {},
                            pass.gradient(0),
                            pass.gradient(1)});
    }
    if (!pass.needs_input_gradient) return {};
    const View dx = pass.new_like(dy);
    pass.emit(ChannelAffine{layout, false, pass.state, dy, {}, pass.parameter(0), {}, dx});
    return {dx};
  }

 private:
  bool bias_ = true;
  double weight_init_ = 1;
};

}  // namespace

std::unique_ptr<Layer> make_scale() { return std::make_unique<Scale>(); }

}  // namespace lockstep
