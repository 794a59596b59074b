#include "layers/graph.h"

#include <algorithm>
#include <cctype>
#include <ranges>

#include "core/error.h"
#include "core/text.h"
#include "layers/registry.h"

namespace lockstep {
namespace {

/// Multiplies in doubles, which cannot wrap around.
void check_size(const std::string& what, Index rows, const Shape& row) {
  const double size =
      static_cast<double>(rows) * row.channels * static_cast<double>(row.extent.area());
  if (size > most_values) {
    throw InputError("{} would have {:.0f} values, more than the limit of {}", what, size,
                     most_values);
  }
}

void check_name(const std::string& name, const std::vector<Node>& earlier) {
  const auto plain = [](unsigned char letter) { return std::isgraph(letter) != 0; };
  if (!std::ranges::all_of(name, plain)) {
    throw InputError("a name may hold only ASCII letters, digits and punctuation");
  }
  const auto twin = std::ranges::find(earlier, name, &Node::name);
  if (twin != earlier.end()) throw InputError("the name is already taken, by {}", twin->place);
}

}  // namespace

Fields common_layer_fields(int& type, std::string& name, std::vector<std::string>& from) {
  std::vector<std::string> types;
  for (const LayerType& known : layer_types()) types.push_back(known.name);
  return {
      optional("name", text(name),
               "Names its tensors, as in `conv1.weight`. If left out: the type and a number."),
      required("type", choice(type, types), "The kind of layer."),
      optional("from", list(from, text),
               "The earlier layers that it reads, or `input`. If left out: the one before it."),
  };
}

Graph::Graph(const Shape& input, const Value& layers) {
  if (!layers.is(Value::Kind::list) || layers.items.empty() || layers.items.size() > most_layers) {
    throw InputError("{}: model: 'layers' must be a list of 1 to {} layers", layers.place,
                     most_layers);
  }
  nodes_.push_back({"input", "input", "the model's input", nullptr, {}, 0, input, {}});
  std::vector<std::string> given_names;
  for (const Value& entry : layers.items) {
    if (const Value* name = entry.find("name")) given_names.push_back(name->text);
  }
  for (const Value& entry : layers.items) add(entry, given_names);
  check_ends();
  lay_out_parameters();
}

void Graph::add(const Value& entry, const std::vector<std::string>& given_names) {
  Node node;
  int type = 0;
  std::vector<std::string> from;
  Fields fields = common_layer_fields(type, node.name, from);
  const Value* name = entry.find("name");
  const std::string owner = name != nullptr ? fmt::format("layer '{}'", name->text)
                                            : fmt::format("layer {}", nodes_.size());
  // The type decides which other keys there are.
  read_field(*std::ranges::find(fields, "type", &Field::name), entry, owner);
  const std::shared_ptr<Layer> layer = layer_types()[type].make();
  std::ranges::copy(layer->fields(), std::back_inserter(fields));
  read_fields(fields, entry, owner);

  node.type = layer_types()[type].name;
  node.place = entry.place;
  node.layer = layer;
  if (node.name.empty()) node.name = unused_name(node.type, given_names);
  try {
    check_name(node.name, nodes_);
    connect(node, *layer, from.empty() ? std::vector{nodes_.back().name} : from);
  } catch (const InputError& error) {
    throw InputError("{}: layer '{}': {}", node.place, node.name, error.what());
  }
  resolved_.items.push_back(write_fields(fields));
  nodes_.push_back(std::move(node));
}

std::string Graph::unused_name(const std::string& type,
                               const std::vector<std::string>& given) const {
  for (auto number = std::ranges::count(nodes_, type, &Node::type) + 1;; ++number) {
    std::string name = fmt::format("{}{}", type, number);
    if (std::ranges::find(given, name) == given.end() &&
        std::ranges::find(nodes_, name, &Node::name) == nodes_.end()) {
      return name;
    }
  }
}

void Graph::connect(Node& node, Layer& layer, const std::vector<std::string>& from) {
  if (layer.joins() != (from.size() > 1)) {
    throw InputError("a layer of type {} reads {}, but 'from' gives it {}", node.type,
                     layer.joins() ? "two or more layers" : "one layer", from.size());
  }
  std::vector<Shape> shapes;
  for (const std::string& name : from) {
    const auto source = std::ranges::find(nodes_, name, &Node::name);
    if (source == nodes_.end()) {
      std::vector<std::string> names(nodes_.size());
      std::ranges::transform(nodes_, names.begin(), &Node::name);
      throw InputError("'from' names '{}', which is not an earlier layer{}", name,
                       suggest(name, names));
    }
    ++source->readers;
    node.inputs.push_back(static_cast<int>(source - nodes_.begin()));
    shapes.push_back(source->shape);
  }
  node.shape = layer.connect(shapes);
  check_size("its output", 1, node.shape);
  node.parameters = layer.parameters();
  for (Parameter& parameter : node.parameters) {
    check_size("its " + parameter.name, parameter.rows, parameter.row);
    parameter.name = node.name + "." + parameter.name;
  }
}

void Graph::check_ends() const {
  for (const Node& node : nodes_) {
    if (node.readers == 0 && &node != &output()) {
      throw InputError("{}: layer '{}': no later layer reads it; remove it or name it in a 'from'",
                       node.place, node.name);
    }
  }
  if (!output().shape.flat()) {
    throw InputError(
        "{}: layer '{}': the loss needs one score per class, but this last layer gives {}; end "
        "with a linear layer",
        output().place, output().name, to_string(output().shape));
  }
}

void Graph::lay_out_parameters() {
  for (Node& node : std::views::reverse(nodes_)) {
    for (Parameter& parameter : node.parameters) {
      parameter.offset = arena_size_;
      arena_size_ += round_up<Index>(parameter.size(), alignment / sizeof(float));
    }
  }
}

std::vector<Parameter> Graph::parameters() const {
  std::vector<Parameter> all;
  for (const Node& node : nodes_) std::ranges::copy(node.parameters, std::back_inserter(all));
  return all;
}

Index Graph::parameter_count() const {
  Index count = 0;
  for (const Parameter& parameter : parameters()) count += parameter.size();
  return count;
}

}  // namespace lockstep
