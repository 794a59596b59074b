#include <algorithm>

#include "core/error.h"
#include "core/rare_field.h"
#include "layers/registry.h"
#include "layers/unfolder.h"

namespace lockstep {
namespace {

class AddLayer final : public Layer {
 public:
  Fields fields() override {
    return {rare("fit", flag(fit_), "false",
                 "As Darknet's shortcut: later inputs are subsampled, and their channels cut or "
                 "filled with zeros, to the first's shape.")};
  }

  bool joins() const override { return true; }

  Shape connect(const std::vector<Shape>& inputs) override {
    const Shape& output = inputs[0];
    for (const Shape& input : inputs) {
      const int stride = input.extent.width / output.extent.width;
      if (input != output &&
          (!fit_ || stride == 0 || stride != input.extent.height / output.extent.height)) {
        throw InputError("its inputs must have one shape{}, but are {} and {}",
                         fit_ ? ", or shrink to the first's by one stride" : "", to_string(output),
                         to_string(input));
      }
      fits_.push_back(Unfolder::fitting(input, output, stride));
    }
    return output;
  }

  bool is_sum() const override { return std::ranges::all_of(fits_, &Unfolder::changes_nothing); }
  bool can_absorb_relu() const override { return true; }

  View forward(Pass& pass) const override {
    std::vector<View> terms = pass.inputs;
    for (std::size_t i = 0; i < terms.size(); ++i) terms[i] = fits_[i].forward(pass, terms[i]);
    return pass.sum(terms, pass.absorbs_relu);
  }

  std::vector<View> backward(Pass& pass, View dy) const override {
    std::vector<View> gradients;
    gradients.reserve(fits_.size());
    for (const Unfolder& fit : fits_) gradients.push_back(fit.backward(pass, dy));
    return gradients;
  }

 private:
  bool fit_ = false;
  std::vector<Unfolder> fits_;
};

}  // namespace

std::unique_ptr<Layer> make_add() { return std::make_unique<AddLayer>(); }

}  // namespace lockstep
