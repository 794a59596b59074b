#include "layers/registry.h"

namespace lockstep {

const std::vector<LayerType>& layer_types() {
  using Kind = Activation::Kind;
  const auto activation = [](Kind kind) { return [kind] { return make_activation(kind); }; };
  const auto pool = [](Pooling::Kind kind) { return [kind] { return make_pool(kind); }; };
  static const std::vector<LayerType> types{
      {"conv", "A 2-D convolution, as PyTorch's Conv2d.", make_conv},
      {"linear", "A fully connected layer. It flattens its input in C, H, W order.", make_linear},
      {"max_pool", "The maximum of each window, as MaxPool2d.", pool(Pooling::Kind::max)},
      {"avg_pool", "The mean of each window, as AvgPool2d.", pool(Pooling::Kind::average)},
      {"dropout", "While training, zeroes values at random and scales up the rest.", make_dropout},
      {"add", "The sum of two or more layers of one shape, named in `from`.", make_add},
      {"relu", "max(x, 0).", activation(Kind::relu)},
      {"leaky_relu", "x, or x times a slope below zero.", activation(Kind::leaky_relu)},
      {"sigmoid", "1 / (1 + exp(-x)).", activation(Kind::sigmoid)},
      {"tanh", "The hyperbolic tangent.", activation(Kind::tanh)},
      {"gelu", "x times the normal distribution function of x.", activation(Kind::gelu)},
      {"silu", "x times sigmoid(x).", activation(Kind::silu)},
  };
  return types;
}

}  // namespace lockstep
