#include "core/error.h"
#include "layers/registry.h"
#include "layers/sliding.h"

namespace lockstep {
namespace {

class Conv final : public Layer {
 public:
  Fields fields() override {
    constexpr int most = Sliding::largest;
    return Fields{
               required("channels", integer(channels_, 1), "Output channels."),
               required("kernel", extent(sliding_.kernel, 1, most), "The filter's size."),
               optional("stride", extent(sliding_.stride, 1, most),
                        "The distance between windows."),
               optional("padding", extent(sliding_.padding, 0, most), "Zeros added on each side."),
               optional("dilation", extent(sliding_.dilation, 1, most),
                        "The distance between taps."),
               optional("groups", integer(groups_, 1), "Separate groups of channels."),
           } +
           weights_.fields();
  }

  Shape connect(const std::vector<Shape>& inputs) override {
    in_channels_ = inputs[0].channels;
    if (in_channels_ % groups_ != 0 || channels_ % groups_ != 0) {
      throw InputError("groups is {}, which must divide its {} input and {} output channels",
                       groups_, in_channels_, channels_);
    }
    window_ = sliding_.over(inputs[0]);
    return {channels_, window_.output()};
  }

  std::vector<Parameter> parameters(const Shape& /*output*/) const override {
    const Shape row = filter();
    return weights_.parameters({channels_, row.channels, row.extent.height, row.extent.width}, row,
                               row.extent.area());
  }

  double multiply_adds() const override {
    return static_cast<double>(filter().size() * window_.output().area()) * channels_;
  }

  bool can_absorb_relu() const override { return true; }

  View forward(Pass& pass) const override {
    View x = pass.inputs[0];
    View weight = pass.weight_operand;
    if (pads(pass)) {
      pass.saved = {x = padded(pass, x)};
      weight = padded(pass, weight);
    }
    const View y = pass.new_output();
    pass.emit(ConvForward{geometry(pass), pass.absorbs_relu, x, weight, pass.parameter(1), y});
    return y;
  }

  std::vector<View> backward(Pass& pass, View dy) const override {
    if (pass.gradient(1)) pass.emit_aside(ColumnSum{dy, pass.gradients[1]});
    if (pass.learns && pads(pass)) {
      const View wide = padded_like(pass, pass.gradients[0]);
      pass.emit_aside(ConvBackwardWeights{geometry(pass), pass.saved[0], dy, wide});
      pass.emit_aside(Pad{wide.count() / padded_channels, wide, pass.gradients[0]});
    } else if (pass.learns) {
      pass.emit_aside(ConvBackwardWeights{geometry(pass), pass.inputs[0], dy, pass.gradients[0]});
    }
    if (!pass.needs_input_gradient) return {};
    const View dx = pass.new_like(pass.inputs[0]);
    pass.emit(ConvBackwardData{geometry(pass), dy, pass.weight_operand, dx});
    return {dx};
  }

 private:
  /// Tensor cores take 16 bytes of a pixel at a time.
  static constexpr int padded_channels = 8;

  bool pads(const Pass& pass) const {
    return pass.optimize.pad_stem && activation_type(pass.precision) != DataType::float32 &&
           in_channels_ < padded_channels && groups_ == 1 && !pass.needs_input_gradient;
  }

  View padded_like(const Pass& pass, const View& view) const {
    return pass.program->transient(view.count() / in_channels_ * padded_channels,
                                   activation_type(pass.precision));
  }

  View padded(const Pass& pass, const View& view) const {
    const Pad pad{view.count() / in_channels_, view, padded_like(pass, view)};
    pass.emit(pad);
    return pad.y;
  }

  Shape filter() const { return {in_channels_ / groups_, window_.kernel()}; }
  Convolution geometry(const Pass& pass) const {
    return {pass.batch, pads(pass) ? padded_channels : in_channels_,
            channels_,  groups_,
            window_,    pass.dy_density,
            pass.tf32()};
  }

  int channels_ = 0;
  Sliding sliding_;
  int groups_ = 1;
  Weights weights_;
  int in_channels_ = 0;
  Window window_;
};

}  // namespace

std::unique_ptr<Layer> make_conv() { return std::make_unique<Conv>(); }

}  // namespace lockstep
