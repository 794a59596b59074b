#include "core/error.h"
#include "layers/registry.h"

namespace lockstep {
namespace {

class AddLayer final : public Layer {
 public:
  bool joins() const override { return true; }

  Shape connect(const std::vector<Shape>& inputs) override {
    for (const Shape& input : inputs) {
      if (input != inputs[0]) {
        throw InputError("its inputs must have one shape, but are {} and {}", to_string(inputs[0]),
                         to_string(input));
      }
    }
    return inputs[0];
  }

  bool is_sum() const override { return true; }
  bool can_absorb_relu() const override { return true; }

  View forward(Pass& pass) const override { return pass.sum(pass.inputs, pass.absorbs_relu); }

  std::vector<View> backward(Pass& pass, View dy) const override {
    std::vector<View> gradients(pass.inputs.size(), dy);
    return gradients;
  }
};

}  // namespace

std::unique_ptr<Layer> make_add() { return std::make_unique<AddLayer>(); }

}  // namespace lockstep
