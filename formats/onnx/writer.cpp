#include "formats/onnx/writer.h"

#include <climits>

#include "core/error.h"
#include "core/text.h"
#include "formats/onnx/onnx.pb.h"

namespace lockstep {
namespace {

// Those of ONNX 1.12, so that older runtimes read the file too.
constexpr int ir_version = 8;
constexpr int operator_set = 17;

template <class Number>
void fill(onnx::Tensor& tensor, const std::string& name, const std::vector<Index>& dims,
          const std::vector<Number>& values) {
  tensor.set_name(name);
  for (const Index size : dims) tensor.add_dims(size);
  tensor.set_data_type(std::is_same_v<Number, float> ? onnx::FLOAT32 : onnx::INT64);
  tensor.mutable_raw_data()->assign(reinterpret_cast<const char*>(values.data()),
                                    values.size() * sizeof(Number));
}

void describe(onnx::Port& port, const std::string& name, const Shape& shape) {
  port.set_name(name);
  onnx::Port::TensorType& type = *port.mutable_type()->mutable_tensor_type();
  type.set_elem_type(onnx::FLOAT32);
  onnx::Port::Shape& dims = *type.mutable_shape();
  dims.add_dim()->set_dim_param("batch");
  dims.add_dim()->set_dim_value(shape.channels);
  if (shape.flat()) return;
  dims.add_dim()->set_dim_value(shape.extent.height);
  dims.add_dim()->set_dim_value(shape.extent.width);
}

}  // namespace

OnnxWriter::OnnxWriter() : model_(std::make_unique<onnx::Model>()) {}
OnnxWriter::~OnnxWriter() = default;

/// The number keeps it apart from every other, whatever the layers are called.
OnnxWriter::Name OnnxWriter::new_name(const std::string& kind) {
  return fmt::format("{}/{}_{}", layer_, kind, names_++);
}

OnnxWriter::Name OnnxWriter::op(const std::string& type, const std::vector<Name>& inputs,
                                const Attributes& attributes) {
  onnx::Node& node = *model_->mutable_graph()->add_node();
  node.set_op_type(type);
  node.set_name(new_name(type));
  for (const Name& input : inputs) node.add_input(input);
  node.add_output(node.name());
  for (const auto& [name, value] : attributes) {
    onnx::Attribute& attribute = *node.add_attribute();
    attribute.set_name(name);
    if (const auto* whole = std::get_if<Index>(&value)) {
      attribute.set_type(onnx::Attribute::INT);
      attribute.set_i(*whole);
    } else if (const auto* real = std::get_if<float>(&value)) {
      attribute.set_type(onnx::Attribute::FLOAT);
      attribute.set_f(*real);
    } else {
      attribute.set_type(onnx::Attribute::INTS);
      for (const Index item : std::get<Integers>(value)) attribute.add_ints(item);
    }
  }
  return node.name();
}

OnnxWriter::Name OnnxWriter::tensor(const Tensor& tensor, const Name& name) {
  Name own = name.empty() ? new_name("constant") : name;
  fill(*model_->mutable_graph()->add_initializer(), own, tensor.dims, tensor.values);
  return own;
}

OnnxWriter::Name OnnxWriter::integers(const Integers& values) {
  Name own = new_name("constant");
  fill(*model_->mutable_graph()->add_initializer(), own, {std::ssize(values)}, values);
  return own;
}

std::string OnnxWriter::finish(const Shape& input, const Shape& output, const Name& last,
                               const std::map<std::string, std::string>& metadata) {
  onnx::Graph& graph = *model_->mutable_graph();
  op("Identity", {last});
  graph.mutable_node(graph.node_size() - 1)->set_output(0, "output");
  graph.set_name("model");
  describe(*graph.add_input(), "input", input);
  describe(*graph.add_output(), "output", output);
  model_->set_ir_version(ir_version);
  model_->add_opset_import()->set_version(operator_set);
  model_->set_producer_name("lockstep");
  for (const auto& [key, value] : metadata) {
    onnx::Model::Property& property = *model_->add_metadata_props();
    property.set_key(key);
    property.set_value(value);
  }
  if (const std::size_t bytes = model_->ByteSizeLong(); bytes > INT_MAX) {
    throw InputError("the model takes {}, but one ONNX file holds less than 2 GiB",
                     format_bytes(bytes));
  }
  return model_->SerializeAsString();
}

}  // namespace lockstep
