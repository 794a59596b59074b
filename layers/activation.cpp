#include <algorithm>

#include "core/error.h"
#include "core/rare_field.h"
#include "layers/registry.h"

namespace lockstep {
namespace {

class ActivationLayer final : public Layer {
 public:
  using Kind = Activation::Kind;

  explicit ActivationLayer(Kind kind)
      : kind_(kind), negative_slope_(kind == Kind::elu ? 1 : 0.01) {}

  Fields fields() override {
    const auto any = [](double& value) { return number(value, -no_limit); };
    Fields own;
    if (kind_ == Kind::leaky_relu)
      own = {optional("negative_slope", any(negative_slope_), "The slope below zero.")};
    if (kind_ == Kind::elu)
      own = {optional("alpha", any(negative_slope_), "Far below zero it gives -alpha.")};
    if (kind_ == Kind::piecewise) {
      own = {
          required("x", list(xs_, any),
                   "Of 2 to 8 points, in order. A repeated x is a jump, where the later y holds."),
          required("y", list(ys_, any), "The value at each.")};
    }
    return own + Fields{rare("steepness", any(steepness_), "1", "Multiplies the input."),
                        optional("limit", number(limit_, 0), "Keeps that product within ±limit."),
                        rare("gain", any(gain_), "1", "Multiplies the output."),
                        rare("shift", any(shift_), "0", "Is then added.")};
  }

  Shape connect(const std::vector<Shape>& inputs) override {
    if (kind_ == Kind::piecewise &&
        (xs_.size() != ys_.size() || xs_.size() < 2 || xs_.size() > Activation::most_knots ||
         !std::ranges::is_sorted(xs_))) {
      throw InputError("'x' and 'y' must give 2 to {} points, and 'x' may not fall",
                       Activation::most_knots);
    }
    return inputs[0];
  }

  bool is_relu() const override { return kind_ == Kind::relu && activation().plain(); }

  bool is_part_of(Loss loss) const override {
    return loss == Loss::binary_cross_entropy && kind_ == Kind::sigmoid && activation().plain();
  }

  double dx_density(double dy_density) const override { return dy_density * y_density(1); }
  double y_density(double /*x_density*/) const override { return is_relu() ? 0.5 : 1; }

  View forward(Pass& pass) const override {
    const View y = pass.new_output();
    pass.emit(Activate{activation(), pass.inputs[0], y});
    return y;
  }

  std::vector<View> backward(Pass& pass, View dy) const override {
    const View kept = activation().keeps_output() ? pass.output : pass.inputs[0];
    const View dx = pass.new_like(dy);
    pass.emit(ActivateBackward{activation(), kept, dy, dx});
    return {dx};
  }

 private:
  Activation activation() const {
    const auto narrow = [](double value) { return static_cast<float>(value); };
    Activation result{kind_,
                      narrow(negative_slope_),
                      narrow(steepness_),
                      limit_ < 0 ? INFINITY : narrow(limit_),
                      narrow(gain_),
                      narrow(shift_),
                      static_cast<int>(xs_.size())};
    for (std::size_t i = 0; i < xs_.size(); ++i) {
      const bool slopes = i + 1 < xs_.size() && xs_[i + 1] > xs_[i];
      result.knots[i] = {narrow(xs_[i]), narrow(ys_[i]),
                         slopes ? narrow((ys_[i + 1] - ys_[i]) / (xs_[i + 1] - xs_[i])) : 0};
    }
    return result;
  }

  Kind kind_;
  double negative_slope_;
  std::vector<double> xs_, ys_;
  double steepness_ = 1;
  double limit_ = -1;
  double gain_ = 1;
  double shift_ = 0;
};

}  // namespace

std::unique_ptr<Layer> make_activation(Activation::Kind kind) {
  return std::make_unique<ActivationLayer>(kind);
}

}  // namespace lockstep
