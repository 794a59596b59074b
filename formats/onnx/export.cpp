#include "formats/onnx/export.h"

#include "core/error.h"
#include "formats/onnx/translation.h"

namespace lockstep {
namespace {

using Name = Translation::Name;

Name linear(Translation& layer) {
  const Name x = layer.inputs[0].shape.flat() ? layer.x() : layer.op("Flatten", {layer.x()});
  std::vector operands{x, layer.take("weight")};
  if (layer.has("bias")) operands.push_back(layer.take("bias"));
  return layer.op("Gemm", operands, {{"transB", Index{1}}});
}

Name batch_norm(Translation& layer) {
  const Index channels = layer.node.shape.channels;
  const auto learned = [&](const char* name, float otherwise) {
    return layer.has(name) ? layer.take(name)
                           : layer.writer.tensor({{channels}, std::vector(channels, otherwise)});
  };
  return layer.op("BatchNormalization",
                  {layer.x(), learned("weight", 1), learned("bias", 0), layer.take("running_mean"),
                   layer.take("running_var")},
                  {{"epsilon", static_cast<float>(layer.number("eps"))}});
}

Name scale(Translation& layer) {
  const Shape& shape = layer.node.shape;
  const auto per_channel = [&](const char* name) {
    return shape.flat() ? layer.take(name)
                        : layer.reshape(layer.take(name), {shape.channels, 1, 1});
  };
  const Name scaled = layer.op("Mul", {layer.x(), per_channel("weight")});
  return layer.has("bias") ? layer.op("Add", {scaled, per_channel("bias")}) : scaled;
}

/// Subsampled, and with its channels cut or filled with zeros, to the layer's shape.
Name fitted(Translation& layer, std::size_t input) {
  const Shape& from = layer.inputs[input].shape;
  const Shape& to = layer.node.shape;
  if (from == to) return layer.inputs[input].name;
  OnnxWriter& writer = layer.writer;
  const Index step = from.extent.width / to.extent.width;
  const Name ends = writer.integers({to.channels, to.extent.height * step, to.extent.width * step});
  Name x = layer.op("Slice", {layer.picture(input), writer.integers({0, 0, 0}), ends,
                              writer.integers({1, 2, 3}), writer.integers({1, step, step})});
  if (from.channels < to.channels) {
    x = layer.op("Pad", {x, writer.integers({0, 0, 0, 0, 0, to.channels - from.channels, 0, 0})});
  }
  return layer.from_picture(x);
}

Name add(Translation& layer) {
  Name sum = layer.x();
  for (std::size_t i = 1; i < layer.inputs.size(); ++i) {
    sum = layer.op("Add", {sum, fitted(layer, i)});
  }
  return sum;
}

Name concat(Translation& layer) {
  std::vector<Name> parts;
  parts.reserve(layer.inputs.size());
  for (const Translation::Input& input : layer.inputs) parts.push_back(input.name);
  return layer.op("Concat", parts, {{"axis", Index{1}}});
}

Name global_pool(Translation& layer) {
  const char* op = layer.node.type == "global_max_pool" ? "GlobalMaxPool" : "GlobalAveragePool";
  return layer.from_picture(layer.op(op, {layer.picture()}));
}

Name softmax(Translation& layer) { return layer.op("Softmax", {layer.x()}, {{"axis", Index{1}}}); }

Name dropout(Translation& layer) { return layer.x(); }

Name translate(Translation& layer) {
  static const std::map<std::string, Name (*)(Translation&)> translators{
      {"conv", translate_conv},
      {"local", translate_local},
      {"linear", linear},
      {"max_pool", translate_pool},
      {"avg_pool", translate_pool},
      {"global_max_pool", global_pool},
      {"global_avg_pool", global_pool},
      {"batch_norm", batch_norm},
      {"lrn", translate_lrn},
      {"scale", scale},
      {"add", add},
      {"concat", concat},
      {"softmax", softmax},
      {"dropout", dropout}};
  const Node& node = layer.node;
  const auto found = translators.find(node.type);
  Name output = found != translators.end() ? found->second(layer) : translate_activation(layer);
  if (output.empty()) {
    throw InputError("layer '{}': a layer of type {} cannot be exported to ONNX", node.name,
                     node.type);
  }
  layer.check_all_read();
  return output;
}

}  // namespace

std::string to_onnx(const Graph& graph, Tensors tensors,
                    const std::map<std::string, std::string>& metadata) {
  OnnxWriter writer;
  const std::vector<Node>& nodes = graph.nodes();
  const std::vector<bool> needed = graph.needed_for({static_cast<int>(nodes.size()) - 1});
  std::vector<Name> values(nodes.size(), "input");
  for (std::size_t i = 1; i < nodes.size(); ++i) {
    if (!needed[i]) continue;
    writer.begin_layer(nodes[i].name);
    Translation layer(writer, nodes[i], graph.resolved().items[i - 1], tensors);
    for (const int input : nodes[i].inputs) {
      layer.inputs.push_back({values[input], nodes[input].shape});
    }
    values[i] = translate(layer);
  }
  return writer.finish(graph.input(), graph.output().shape, values.back(), metadata);
}

}  // namespace lockstep
