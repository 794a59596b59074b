#include <algorithm>

#include "formats/onnx/translation.h"
#include "runtime/math/window.h"

namespace lockstep {
namespace {

using Name = Translation::Name;
using Integers = Translation::Integers;

Window window_of(Translation& layer) {
  const auto axis = [&](int Extent::* side) {
    return Axis{layer.inputs[0].shape.extent.*side, layer.node.shape.extent.*side,
                layer.extent("kernel").*side,       layer.extent("stride", 1).*side,
                layer.extent("padding").*side,      layer.extent("dilation", 1).*side};
  };
  return {axis(&Extent::height), axis(&Extent::width)};
}

/// That which gives the output's size when rounding down. Runtimes differ over ONNX's own
/// ceil_mode, and a convolution has none.
Index padding_after(const Axis& axis) {
  const Index least = axis.start(axis.output - 1) + axis.reach() - axis.input;
  return axis.padding >= least && axis.padding < least + axis.stride ? axis.padding
                                                                     : std::max<Index>(least, 0);
}

OnnxWriter::Attributes attributes_of(const Window& window) {
  const auto& [y, x] = window;
  return {{"kernel_shape", Integers{y.kernel, x.kernel}},
          {"strides", Integers{y.stride, x.stride}},
          {"pads", Integers{y.padding, x.padding, padding_after(y), padding_after(x)}}};
}

/// For each output and each cell of its window, the input's position; in the padding, the one past
/// the last.
Integers cells_of(const Window& window) {
  const auto& [y, x] = window;
  Integers cells;
  for (Index out = 0; out < window.output().area(); ++out) {
    for (Index cell = 0; cell < window.kernel().area(); ++cell) {
      const Index row = y.start(out / x.output) + cell / x.kernel;
      const Index column = x.start(out % x.output) + cell % x.kernel;
      const bool inside = row >= 0 && row < y.input && column >= 0 && column < x.input;
      cells.push_back(inside ? row * x.input + column : window.input().area());
    }
  }
  return cells;
}

/// Over windows that start half their size before each position, with zeros outside.
Name local_mean(const Translation& layer, const Name& value, Extent size) {
  const Integers pads{size.height / 2, size.width / 2, (size.height - 1) / 2, (size.width - 1) / 2};
  return layer.op("AveragePool", {value},
                  {{"kernel_shape", Integers{size.height, size.width}},
                   {"pads", pads},
                   {"count_include_pad", Index{1}}});
}

}  // namespace

Name translate_conv(Translation& layer) {
  const Window window = window_of(layer);
  OnnxWriter::Attributes attributes = attributes_of(window);
  attributes["dilations"] = Integers{window.y.dilation, window.x.dilation};
  attributes["group"] = static_cast<Index>(layer.number("groups"));
  std::vector operands{layer.picture(), layer.take("weight")};
  if (layer.has("bias")) operands.push_back(layer.take("bias"));
  return layer.from_picture(layer.op("Conv", operands, attributes));
}

/// Gathers each position's window, and multiplies it by that position's matrix.
Name translate_local(Translation& layer) {
  const Window window = window_of(layer);
  const Index inputs = layer.inputs[0].shape.channels;
  const Index outputs = layer.node.shape.channels;
  const Index positions = window.output().area();
  const Index cells = window.kernel().area();
  const auto transpose = [&](const Name& value, const Integers& order) {
    return layer.op("Transpose", {value}, {{"perm", order}});
  };
  Name x = layer.reshape(layer.x(), {0, inputs, window.input().area()});
  x = layer.op("Pad", {x, layer.writer.integers({0, 0, 0, 0, 0, 1})});
  x = layer.op("Gather", {x, layer.writer.integers(cells_of(window))}, {{"axis", Index{2}}});
  x = transpose(layer.reshape(x, {0, inputs, positions, cells}), {2, 0, 1, 3});
  x = layer.reshape(x, {positions, 0, inputs * cells});
  const Name weight = layer.reshape(layer.take("weight"), {positions, outputs, inputs * cells});
  Name y = layer.op("MatMul", {x, transpose(weight, {0, 2, 1})});
  if (layer.has("bias")) {
    y = layer.op("Add", {y, layer.reshape(layer.take("bias"), {positions, 1, outputs})});
  }
  return layer.from_picture(
      layer.reshape(transpose(y, {1, 2, 0}), {0, outputs, window.y.output, window.x.output}));
}

Name translate_pool(Translation& layer) {
  const Window window = window_of(layer);
  OnnxWriter::Attributes attributes = attributes_of(window);
  if (layer.node.type == "max_pool") {
    return layer.from_picture(layer.op("MaxPool", {layer.picture()}, attributes));
  }
  const bool count_padding = layer.flag("count_include_pad");
  attributes["count_include_pad"] = Index{count_padding ? 1 : 0};
  Name mean = layer.op("AveragePool", {layer.picture()}, attributes);
  const auto& [y, x] = window;
  if (count_padding && (padding_after(y) > y.padding || padding_after(x) > x.padding)) {
    // What hangs over the padding has been counted too, and should not be.
    Tensor correction{{y.output, x.output}, {}};
    for (Index out = 0; out < window.output().area(); ++out) {
      const Index counted = y.counted(out / x.output, true) * x.counted(out % x.output, true);
      correction.values.push_back(static_cast<float>(window.kernel().area()) /
                                  static_cast<float>(counted));
    }
    mean = layer.op("Mul", {mean, layer.writer.tensor(correction)});
  }
  return layer.from_picture(mean);
}

Name translate_lrn(Translation& layer) {
  const auto size = static_cast<int>(layer.number("size"));
  const auto alpha = static_cast<float>(layer.number("alpha"));
  const auto beta = static_cast<float>(layer.number("beta"));
  const auto k = static_cast<float>(layer.number("k"));
  const bool within_channel = layer.flag("within_channel");
  const Name x = layer.picture();
  // ONNX Runtime takes no other, and ONNX centres an even window differently.
  if (!within_channel && size % 2 == 1 && alpha > 0 && beta > 0) {
    return layer.from_picture(layer.op(
        "LRN", {x}, {{"size", Index{size}}, {"alpha", alpha}, {"beta", beta}, {"bias", k}}));
  }
  const auto& [channels, extent] = layer.node.shape;
  Name mean = layer.op("Mul", {x, x});
  if (within_channel) {
    mean = local_mean(layer, mean, {size, size});
  } else {
    mean = local_mean(layer, layer.reshape(mean, {0, 1, channels, extent.area()}), {size, 1});
    mean = layer.reshape(mean, {0, channels, extent.height, extent.width});
  }
  OnnxWriter& writer = layer.writer;
  const Name base =
      layer.op("Add", {layer.op("Mul", {mean, writer.scalar(alpha)}), writer.scalar(k)});
  return layer.from_picture(layer.op("Mul", {x, layer.op("Pow", {base, writer.scalar(-beta)})}));
}

}  // namespace lockstep
