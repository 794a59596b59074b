// Lockstep with one more type of layer. It has all the commands of the usual program.
#include "launch/command_line.h"
#include "layers/registry.h"

namespace {

using namespace lockstep;

/// x + relu(x) + relu(x) + ..., which is 1 + `boost` times as steep above zero.
class BoostLayer final : public Layer {
 public:
  Fields fields() override {
    return {optional("boost", integer(boost_, 1, 8), "How many times relu(x) is added.")};
  }

  Shape connect(const std::vector<Shape>& inputs) override { return inputs[0]; }

  View forward(Pass& pass) const override {
    const View x = pass.inputs[0];
    const View positive = pass.new_output();
    pass.emit(Activate{{Activation::Kind::relu}, x, positive});
    pass.saved = {positive};
    return boosted(pass, x, positive);
  }

  std::vector<View> backward(Pass& pass, View dy) const override {
    const View gated = pass.new_like(dy);
    pass.emit(ActivateBackward{{Activation::Kind::relu}, pass.saved[0], dy, gated});
    return {boosted(pass, dy, gated)};
  }

 private:
  View boosted(const Pass& pass, View plain, View extra) const {
    std::vector<View> terms(boost_, extra);
    terms.push_back(plain);
    return pass.sum(terms);
  }

  int boost_ = 1;
};

}  // namespace

int main(int count, char** arguments) {
  add_layer_type({"boost", "x, and a whole multiple of it above zero.",
                  [] { return std::make_unique<BoostLayer>(); }});
  return run_command_line(count, arguments);
}
