#include "core/error.h"
#include "layers/registry.h"

namespace lockstep {
namespace {

class ConcatLayer final : public Layer {
 public:
  bool joins() const override { return true; }

  Shape connect(const std::vector<Shape>& inputs) override {
    Index channels = 0;
    for (const Shape& input : inputs) {
      if (input.extent != inputs[0].extent) {
        throw InputError("its inputs must have one height and width, but are {} and {}",
                         to_string(inputs[0]), to_string(input));
      }
      channels += input.channels;
    }
    if (channels > most_values) throw InputError("it has more than {} channels", most_values);
    return {static_cast<int>(channels), inputs[0].extent};
  }

  double y_density(double x_density) const override { return x_density; }

  View forward(Pass& pass) const override {
    const View y = pass.new_output();
    pass.emit(Concat{pass.channel_layout().pixels(), pass.inputs, y});
    return y;
  }

  std::vector<View> backward(Pass& pass, View dy) const override {
    std::vector<View> parts;
    parts.reserve(pass.inputs.size());
    for (const View& input : pass.inputs) parts.push_back(pass.new_like(input));
    pass.emit(Concat{pass.channel_layout().pixels(), parts, dy, true});
    return parts;
  }
};

}  // namespace

std::unique_ptr<Layer> make_concat() { return std::make_unique<ConcatLayer>(); }

}  // namespace lockstep
