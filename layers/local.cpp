#include "core/error.h"
#include "layers/registry.h"
#include "layers/sliding.h"
#include "layers/unfolder.h"

namespace lockstep {
namespace {

/// Once the windows are copied out, it is a 1x1 convolution with a group for each position.
class Local final : public Layer {
 public:
  Fields fields() override {
    return Fields{required("channels", integer(channels_, 1), "Output channels.")} +
           sliding_.filter_fields() + weights_.fields();
  }

  Shape connect(const std::vector<Shape>& inputs) override {
    windows_ = {sliding_.over(inputs[0]), inputs[0].channels, inputs[0].channels};
    if (static_cast<double>(positions()) * static_cast<double>(filter().size()) > most_values) {
      throw InputError("its windows would have more than the limit of {} values", most_values);
    }
    return {channels_, windows_.window.output()};
  }

  std::vector<Parameter> parameters(const Shape& output) const override {
    const Shape row = filter();
    const auto [height, width] = output.extent;
    return weights_.parameters({height, width, channels_},
                               {row.channels, row.extent.height, row.extent.width}, row,
                               row.extent.area());
  }

  double multiply_adds() const override { return static_cast<double>(windows_.taps()) * channels_; }
  bool can_absorb_relu() const override { return true; }

  View forward(Pass& pass) const override {
    pass.saved = {windows_.forward(pass, pass.inputs[0])};
    const View y = pass.new_output();
    pass.emit(ConvForward{geometry(pass), pass.absorbs_relu, pass.saved[0], pass.weight_operand,
                          pass.parameter(1), y});
    return y;
  }

  std::vector<View> backward(Pass& pass, View dy) const override {
    if (pass.gradient(1)) pass.emit_aside(ColumnSum{dy, pass.gradients[1]});
    if (pass.learns)
      pass.emit_aside(ConvBackwardWeights{geometry(pass), pass.saved[0], dy, pass.gradients[0]});
    if (!pass.needs_input_gradient) return {};
    const View dtaps = pass.new_like(pass.saved[0]);
    pass.emit(ConvBackwardData{geometry(pass), dy, pass.weight_operand, dtaps});
    return {windows_.backward(pass, dtaps)};
  }

 private:
  Shape filter() const { return {windows_.channels, windows_.window.kernel()}; }
  Index positions() const { return windows_.window.output().area(); }

  Convolution geometry(const Pass& pass) const {
    const auto groups = static_cast<int>(positions());
    return {pass.batch, static_cast<int>(windows_.taps()), groups * channels_, groups, {}, 1,
            pass.tf32()};
  }

  int channels_ = 0;
  Sliding sliding_;
  Weights weights_;
  Unfolder windows_;
};

}  // namespace

std::unique_ptr<Layer> make_local() { return std::make_unique<Local>(); }

}  // namespace lockstep
