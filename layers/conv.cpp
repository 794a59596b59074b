#include "core/error.h"
#include "layers/registry.h"
#include "layers/sliding.h"
#include "layers/unfolder.h"

namespace lockstep {
namespace {

class Conv final : public Layer {
 public:
  Fields fields() override {
    return Fields{required("channels", integer(channels_, 1), "Output channels.")} +
           sliding_.filter_fields() +
           Fields{
               optional("dilation", extent(sliding_.dilation, 1, Sliding::largest),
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
    // The libraries pad both sides alike, so a window that hangs over the end needs a larger input.
    for (Axis* axis : {&window_.y, &window_.x}) {
      const Index needed = axis->start(axis->output - 1) + axis->reach() - axis->padding;
      axis->input = static_cast<int>(std::max<Index>(axis->input, needed));
      axis->output = static_cast<int>(
          (axis->input + Index{2} * axis->padding - axis->reach()) / axis->stride + 1);
    }
    growth_ = Unfolder::fitting(inputs[0], {in_channels_, window_.input()});
    return {channels_, window_.output()};
  }

  std::vector<Parameter> parameters(const Shape& /*output*/) const override {
    const Shape row = filter();
    return weights_.parameters({channels_}, {row.channels, row.extent.height, row.extent.width},
                               row, row.extent.area());
  }

  double multiply_adds() const override {
    return static_cast<double>(filter().size() * window_.output().area()) * channels_;
  }

  bool can_absorb_relu() const override { return true; }

  View forward(Pass& pass) const override {
    View x = growth_.forward(pass, pass.inputs[0]);
    pass.saved = {x};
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
      // The input may have been made again since forward.
      const View x = growth_.changes_nothing() ? pass.inputs[0] : pass.saved[0];
      pass.emit_aside(ConvBackwardWeights{geometry(pass), x, dy, pass.gradients[0]});
    }
    if (!pass.needs_input_gradient) return {};
    const View dx = pass.new_like(pass.saved[0]);
    pass.emit(ConvBackwardData{geometry(pass), dy, pass.weight_operand, dx});
    return {growth_.backward(pass, dx)};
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
    return {pass.batch,  pads(pass) ? padded_channels : in_channels_,
            channels_,   groups_,
            window_,     pass.dy_density,
            pass.tf32(), pass.x_density};
  }

  int channels_ = 0;
  Sliding sliding_;
  int groups_ = 1;
  Weights weights_;
  int in_channels_ = 0;
  Window window_;
  Unfolder growth_;
};

}  // namespace

std::unique_ptr<Layer> make_conv() { return std::make_unique<Conv>(); }

}  // namespace lockstep
