#pragma once

#include <set>

#include "formats/onnx/writer.h"
#include "layers/graph.h"

namespace lockstep {

/// One layer on its way to ONNX. It notes which keys are read, so that none is lost unseen.
class Translation {
 public:
  using Name = OnnxWriter::Name;
  using Integers = OnnxWriter::Integers;

  struct Input {
    Name name;
    Shape shape;
  };

  OnnxWriter& writer;
  const Node& node;
  std::vector<Input> inputs;

  Translation(OnnxWriter& to, const Node& layer, const Value& settings, Tensors& tensors)
      : writer(to), node(layer), settings_(settings), tensors_(tensors) {}

  const Name& x() const { return inputs[0].name; }
  Name op(const std::string& type, const std::vector<Name>& operands,
          const OnnxWriter::Attributes& attributes = {}) const {
    return writer.op(type, operands, attributes);
  }
  /// A 0 keeps that dimension as it is.
  Name reshape(const Name& value, const Integers& dims) const {
    return op("Reshape", {value, writer.integers(dims)});
  }
  /// Flat values have two dimensions between layers. These two go to four, and back.
  Name picture(std::size_t input = 0) const;
  Name from_picture(const Name& output) const;

  /// Empty if the key is unset.
  std::vector<double> numbers(const std::string& key);
  double number(const std::string& key, double unset = 0);
  bool flag(const std::string& key);
  Extent extent(const std::string& key, int unset = 0);
  /// Throws if a key that may bear on the output was not read.
  void check_all_read() const;

  bool has(const std::string& tensor) const { return tensors_.contains(node.name + "." + tensor); }
  /// Moves a tensor of the layer into the file.
  Name take(const std::string& tensor);

 private:
  const Value* find(const std::string& key);

  const Value& settings_;
  Tensors& tensors_;
  std::set<std::string> read_;
};

/// Each gives the name of the layer's output.
Translation::Name translate_conv(Translation& layer);
Translation::Name translate_local(Translation& layer);
Translation::Name translate_pool(Translation& layer);
Translation::Name translate_lrn(Translation& layer);
/// Empty if the layer is not an activation.
Translation::Name translate_activation(Translation& layer);

}  // namespace lockstep
