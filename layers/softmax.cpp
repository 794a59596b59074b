#include "layers/registry.h"

namespace lockstep {
namespace {

class SoftmaxLayer final : public Layer {
 public:
  Shape connect(const std::vector<Shape>& inputs) override { return inputs[0]; }

  bool is_part_of(Loss loss) const override { return loss == Loss::softmax_cross_entropy; }

  View forward(Pass& pass) const override { return emit(pass, {}); }
  std::vector<View> backward(Pass& pass, View dy) const override { return {emit(pass, dy)}; }

 private:
  static View emit(const Pass& pass, View dy) {
    const View out = pass.new_output();
    pass.emit(ChannelSoftmax{pass.output_shape.channels, pass.inputs[0], dy, out});
    return out;
  }
};

}  // namespace

std::unique_ptr<Layer> make_softmax() { return std::make_unique<SoftmaxLayer>(); }

}  // namespace lockstep
