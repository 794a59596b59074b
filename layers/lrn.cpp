#include "core/rare_field.h"
#include "layers/registry.h"

namespace lockstep {
namespace {

class Lrn final : public Layer {
 public:
  Fields fields() override {
    return {
        optional("size", integer(size_, 1, 1024), "The channels in a window, or its side."),
        rare("within_channel", flag(within_), "false", "The window is a square in one channel."),
        optional("alpha", number(alpha_, 0), "Multiplies the window's mean square."),
        optional("beta", number(beta_, 0), "y = x (k + alpha × mean square)^-beta"),
        optional("k", number(k_, 1e-12), "Keeps the divisor from zero.")};
  }

  Shape connect(const std::vector<Shape>& inputs) override { return inputs[0]; }

  View forward(Pass& pass) const override { return normalize(pass, {}); }
  std::vector<View> backward(Pass& pass, View dy) const override { return {normalize(pass, dy)}; }

 private:
  View normalize(const Pass& pass, View dy) const {
    const ResponseRule rule{size_, static_cast<float>(alpha_), static_cast<float>(beta_),
                            static_cast<float>(k_),
                            within_ ? pass.output_shape.extent : Extent{0, 0}};
    const View out = pass.new_output();
    pass.emit(ResponseNorm{rule, pass.output_shape.channels, pass.inputs[0], dy, out});
    return out;
  }

  int size_ = 5;
  double alpha_ = 1e-4;
  double beta_ = 0.75;
  double k_ = 1;
  bool within_ = false;
};

}  // namespace

std::unique_ptr<Layer> make_lrn() { return std::make_unique<Lrn>(); }

}  // namespace lockstep
