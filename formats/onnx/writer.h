#pragma once

#include <map>
#include <memory>
#include <string>
#include <variant>
#include <vector>

#include "core/shape.h"
#include "core/tensor.h"

namespace lockstep {

namespace onnx {
class Model;
}

/// Builds an ONNX graph from "input" to "output", an operator at a time. Values go by their names.
class OnnxWriter {
 public:
  using Name = std::string;
  using Integers = std::vector<Index>;
  using Attributes = std::map<std::string, std::variant<Index, float, Integers>>;

  OnnxWriter();
  OnnxWriter(const OnnxWriter&) = delete;
  OnnxWriter& operator=(const OnnxWriter&) = delete;
  ~OnnxWriter();

  /// The names that are made from now on start with the layer's.
  void begin_layer(const std::string& layer) { layer_ = layer; }
  Name op(const std::string& type, const std::vector<Name>& inputs,
          const Attributes& attributes = {});

  Name tensor(const Tensor& tensor, const Name& name = "");
  Name scalar(double value) { return tensor({{}, {static_cast<float>(value)}}); }
  Name integers(const Integers& values);

  /// The file's bytes. A flat shape is [batch, C], and any other [batch, C, H, W].
  std::string finish(const Shape& input, const Shape& output, const Name& last,
                     const std::map<std::string, std::string>& metadata);

 private:
  Name new_name(const std::string& kind);

  std::unique_ptr<onnx::Model> model_;
  std::string layer_;
  Index names_ = 0;
};

}  // namespace lockstep
