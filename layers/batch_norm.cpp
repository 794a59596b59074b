#include "core/error.h"
#include "core/rare_field.h"
#include "layers/registry.h"

namespace lockstep {
namespace {

class BatchNorm final : public Layer {
 public:
  Fields fields() override {
    return {
        optional("eps", number(epsilon_, 0), "Added to the variance."),
        optional("momentum", number(momentum_, 0, 1),
                 "The share of the running statistics that each step replaces."),
        rare("debiased", flag(debiased_), "false",
             "The running statistics owe nothing to their starting values, as in Caffe."),
        optional("affine", flag(affine_), "Whether to learn a weight and a bias per channel."),
        optional("weight_init", number(weight_init_, -no_limit), "Where the weights start."),
        optional("sync", flag(sync_), "Normalise over all ranks' samples, not each rank's own.")};
  }

  Shape connect(const std::vector<Shape>& inputs) override { return inputs[0]; }

  std::vector<Parameter> parameters(const Shape& output) const override {
    const auto tensor = [&](const char* name, double start, double momentum = -1) {
      Parameter parameter = Parameter::per_channel(name, output.channels, Init::constant(start));
      parameter.momentum = momentum;
      parameter.debiased = debiased_;
      return parameter;
    };
    std::vector all{tensor("running_mean", 0, momentum_), tensor("running_var", 1, momentum_)};
    if (affine_) all.insert(all.end(), {tensor("weight", weight_init_), tensor("bias", 0)});
    return all;
  }

  bool can_absorb_relu() const override { return true; }

  bool can_gate(const Pass& pass) const override {
    return !pass.training || (pass.learns && pass.output_shape.channels % 8 == 0);
  }

  View forward(Pass& pass) const override {
    const ChannelLayout layout = layout_of(pass);
    View sums;
    if (pass.learns) {
      if (layout.pixels() == 1 && !layout.synchronized) {
        throw InputError(
            "layer '{}': batch norm needs more than one value per channel, but a rank has one "
            "sample at a time; raise solver.batch_size, or on several ranks set 'sync: true'",
            pass.layer);
      }
      sums = sum_channels(pass, {layout, pass.state, pass.inputs[0], {}});
    }
    const auto per_channel = [&] {
      return pass.program->transient(layout.channels, DataType::float32);
    };
    pass.saved = {per_channel(), per_channel(), per_channel()};
    pass.emit(NormFactors{layout, epsilon_, pass.state, sums, pass.parameter(weight),
                          pass.parameter(mean), pass.parameter(variance), pass.saved[center],
                          pass.saved[gain], pass.saved[scale], pass.gradient(mean),
                          pass.gradient(variance)});
    ChannelAffine op{layout,
                     pass.absorbs_relu,
                     pass.state,
                     pass.inputs[0],
                     pass.saved[center],
                     pass.saved[scale],
                     pass.parameter(bias),
                     pass.new_output()};
    if (pass.inputs.size() > 1) {
      op.residual = pass.inputs[1];
    } else if (pass.gates) {
      pass.recipe = op;
    }
    if (pass.gates && pass.training)
      op.mask = pass.program->transient(op.y.count() / 8, DataType::uint8);
    pass.saved.push_back(op.mask);
    pass.emit(op);
    return op.y;
  }

  std::vector<View> backward(Pass& pass, View dy) const override {
    const ChannelLayout layout = layout_of(pass);
    const View x = pass.inputs[0];
    const View dx = pass.new_like(x);
    if (!pass.learns) {
      pass.emit(ChannelAffine{layout, false, pass.state, dy, {}, pass.saved[scale], {}, dx});
      return {dx};
    }
    // Written out only if another layer needs it, or to save reading two gradients again.
    const View gated = pass.more_dy || pass.inputs.size() > 1 ? pass.new_like(dy) : View{};
    const View sums = sum_channels(pass, {layout,
                                          pass.state,
                                          x,
                                          {},
                                          dy,
                                          pass.saved[center],
                                          pass.saved[gain],
                                          pass.gradient(weight),
                                          pass.gradient(bias),
                                          pass.saved[mask],
                                          pass.more_dy,
                                          gated});
    if (pass.needs_input_gradient) {
      pass.emit(NormBackward{layout, pass.state, x, gated ? gated : dy, sums, pass.saved[center],
                             pass.saved[gain], pass.saved[scale], dx,
                             gated ? View{} : pass.saved[mask]});
    }
    return pass.inputs.size() > 1 ? std::vector{dx, gated} : std::vector{dx};
  }

 private:
  // Places in the pass's parameters, and in what it saves.
  static constexpr int mean = 0, variance = 1, weight = 2, bias = 3;
  static constexpr int center = 0, gain = 1, scale = 2, mask = 3;

  ChannelLayout layout_of(const Pass& pass) const {
    ChannelLayout layout = pass.channel_layout();
    layout.synchronized = sync_ && pass.reduces;
    return layout;
  }

  static View sum_channels(const Pass& pass, ChannelSums op) {
    op.sums = pass.new_channel_sums();
    pass.emit(op);
    if (op.layout.synchronized) pass.emit(Allreduce{op.sums}, Lane::communication);
    return op.sums;
  }

  double epsilon_ = 1e-5;
  double momentum_ = 0.1;
  bool affine_ = true;
  double weight_init_ = 1;
  bool sync_ = false;
  bool debiased_ = false;
};

}  // namespace

std::unique_ptr<Layer> make_batch_norm() { return std::make_unique<BatchNorm>(); }

}  // namespace lockstep
