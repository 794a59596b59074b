#include <numbers>

#include "formats/onnx/translation.h"

namespace lockstep {
namespace {

using Name = Translation::Name;

Name piecewise(Translation& layer, const Name& x) {
  const std::vector<double> xs = layer.numbers("x");
  const std::vector<double> ys = layer.numbers("y");
  OnnxWriter& writer = layer.writer;
  Name y = writer.scalar(ys[0]);
  for (std::size_t i = 0; i < xs.size(); ++i) {
    const bool last = i + 1 == xs.size();
    if (!last && xs[i] == xs[i + 1]) continue;
    const Name start = writer.scalar(xs[i]);
    Name piece = writer.scalar(ys[i]);
    if (!last) {
      const Name slope = writer.scalar((ys[i + 1] - ys[i]) / (xs[i + 1] - xs[i]));
      piece = layer.op("Add", {layer.op("Mul", {layer.op("Sub", {x, start}), slope}), piece});
    }
    y = layer.op("Where", {layer.op("Less", {x, start}), y, piece});
  }
  return y;
}

Name gelu(Translation& layer, const Name& x) {
  OnnxWriter& writer = layer.writer;
  const Name erf = layer.op("Erf", {layer.op("Div", {x, writer.scalar(std::numbers::sqrt2)})});
  const Name twice = layer.op("Mul", {x, layer.op("Add", {erf, writer.scalar(1)})});
  return layer.op("Mul", {twice, writer.scalar(0.5)});
}

Name function_of(Translation& layer, const Name& x) {
  static const std::map<std::string, std::string> operators{
      {"identity", "Identity"}, {"relu", "Relu"},         {"sigmoid", "Sigmoid"},
      {"tanh", "Tanh"},         {"softsign", "Softsign"}, {"softplus", "Softplus"},
      {"sin", "Sin"},           {"cos", "Cos"},           {"abs", "Abs"}};
  const std::string& type = layer.node.type;
  const auto with_alpha = [&](const char* op, const char* key) {
    return layer.op(op, {x}, {{"alpha", static_cast<float>(layer.number(key))}});
  };
  if (operators.contains(type)) return layer.op(operators.at(type), {x});
  if (type == "leaky_relu") return with_alpha("LeakyRelu", "negative_slope");
  if (type == "elu") return with_alpha("Elu", "alpha");
  if (type == "silu") return layer.op("Mul", {x, layer.op("Sigmoid", {x})});
  if (type == "gaussian") return layer.op("Exp", {layer.op("Neg", {layer.op("Mul", {x, x})})});
  if (type == "gelu") return gelu(layer, x);
  return type == "piecewise" ? piecewise(layer, x) : "";
}

}  // namespace

Name translate_activation(Translation& layer) {
  OnnxWriter& writer = layer.writer;
  const auto apply = [&](const char* op, const Name& value, const char* key, double neutral) {
    const double amount = layer.number(key, neutral);
    return amount == neutral ? value : layer.op(op, {value, writer.scalar(amount)});
  };
  Name x = apply("Mul", layer.x(), "steepness", 1);
  if (const double limit = layer.number("limit", HUGE_VAL); std::isfinite(limit)) {
    x = layer.op("Clip", {x, writer.scalar(-limit), writer.scalar(limit)});
  }
  const Name y = function_of(layer, x);
  return y.empty() ? y : apply("Add", apply("Mul", y, "gain", 1), "shift", 0);
}

}  // namespace lockstep
