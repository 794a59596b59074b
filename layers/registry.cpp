#include "layers/registry.h"

#include <algorithm>

#include "core/error.h"

namespace lockstep {

namespace {

std::vector<LayerType>& known_types() {
  using Kind = Activation::Kind;
  const auto activation = [](Kind kind) { return [kind] { return make_activation(kind); }; };
  const auto pool = [](Pooling::Kind kind, bool global = false) {
    return [=] { return make_pool(kind, global); };
  };
  static std::vector<LayerType> types{
      {"conv", "A 2-D convolution, as PyTorch's Conv2d.", make_conv},
      {"linear", "A fully connected layer. It flattens its input in C, H, W order.", make_linear},
      {"local", "Like `conv`, but with its own filters and biases at each position.", make_local},
      {"max_pool", "The maximum of each window, as MaxPool2d.", pool(Pooling::Kind::max)},
      {"avg_pool", "The mean of each window, as AvgPool2d.", pool(Pooling::Kind::average)},
      {"global_avg_pool", "The mean of each channel.", pool(Pooling::Kind::average, true)},
      {"global_max_pool", "The maximum of each channel.", pool(Pooling::Kind::max, true)},
      {"batch_norm", "As BatchNorm2d; see [Models](models.md#batch-norm).", make_batch_norm},
      {"lrn", "As LocalResponseNorm, or within each channel.", make_lrn},
      {"scale", "Multiplies each channel by a learned weight.", make_scale},
      {"concat", "Joins the channels of two or more layers, named in `from`.", make_concat},
      {"dropout", "While training, zeroes values at random and scales up the rest.", make_dropout},
      {"add", "The sum of two or more layers of one shape, named in `from`.", make_add},
      {"softmax", "Over the channels. The loss reads the input of one that comes last.",
       make_softmax},
      {"relu", "max(x, 0).", activation(Kind::relu)},
      {"leaky_relu", "x, or x times a slope below zero.", activation(Kind::leaky_relu)},
      {"sigmoid", "1 / (1 + exp(-x)).", activation(Kind::sigmoid)},
      {"tanh", "The hyperbolic tangent.", activation(Kind::tanh)},
      {"gelu", "x times the normal distribution function of x.", activation(Kind::gelu)},
      {"silu", "x times sigmoid(x).", activation(Kind::silu)},
      {"elu", "x, or alpha × (exp(x) - 1) below zero.", activation(Kind::elu)},
      {"softplus", "log(1 + exp(x)).", activation(Kind::softplus)},
      {"softsign", "x / (1 + abs(x)).", activation(Kind::softsign)},
      {"gaussian", "exp(-x²).", activation(Kind::gaussian)},
      {"sin", "The sine.", activation(Kind::sin)},
      {"cos", "The cosine.", activation(Kind::cos)},
      {"abs", "The absolute value.", activation(Kind::abs)},
      {"identity", "x.", activation(Kind::identity)},
      {"piecewise", "Straight lines between points, and level outside them.",
       activation(Kind::piecewise)},
  };
  return types;
}

}  // namespace

const std::vector<LayerType>& layer_types() { return known_types(); }

void add_layer_type(LayerType type) {
  if (std::ranges::contains(layer_types(), type.name, &LayerType::name)) {
    throw Failure("there is already a type of layer called '{}'", type.name);
  }
  known_types().push_back(std::move(type));
}

Fields common_layer_fields(int& type, std::string& name, std::vector<std::string>& from,
                           std::vector<std::string> types) {
  if (types.empty()) {
    for (const LayerType& known : layer_types()) types.push_back(known.name);
  }
  return {
      optional("name", text(name),
               "Names its tensors, as in `conv1.weight`. If left out: the type and a number."),
      required("type", choice(type, types), "The kind of layer, or a block."),
      optional("from", list(from, text),
               "The earlier layers that it reads, or `input`. If left out: the one before it."),
  };
}

}  // namespace lockstep
