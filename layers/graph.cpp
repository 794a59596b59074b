#include "layers/graph.h"

#include <algorithm>
#include <cctype>
#include <ranges>
#include <tuple>

#include "core/error.h"
#include "core/text.h"
#include "layers/registry.h"

namespace lockstep {
namespace {

void check_name(const std::string& name, const std::vector<Node>& earlier) {
  const auto plain = [](unsigned char letter) { return std::isgraph(letter) != 0; };
  if (!std::ranges::all_of(name, plain)) {
    throw InputError("a name may hold only ASCII letters, digits and punctuation");
  }
  const auto twin = std::ranges::find(earlier, name, &Node::name);
  if (twin != earlier.end()) throw InputError("the name is already taken, by {}", twin->place);
}

}  // namespace

void check_size(const std::string& what, Index rows, const Shape& row) {
  // In doubles, which cannot wrap around.
  const double size =
      static_cast<double>(rows) * row.channels * static_cast<double>(row.extent.area());
  if (size > most_values) {
    throw InputError("{} would have {:.0f} values, more than the limit of {}", what, size,
                     most_values);
  }
  if (size < 1 || row.extent.height < 1) throw InputError("{} would have no values", what);
}

std::pair<Shape, std::vector<Parameter>> connect_layer(Layer& layer, const std::string& name,
                                                       const std::vector<Shape>& inputs) {
  const Shape output = layer.connect(inputs);
  check_size("its output", 1, output);
  std::vector<Parameter> parameters = layer.parameters(output);
  for (Parameter& parameter : parameters) {
    check_size("its " + parameter.name, parameter.rows, parameter.row);
    parameter.name = name + "." + parameter.name;
  }
  return {output, std::move(parameters)};
}

Index Node::learned_count() const {
  Index count = 0;
  for (const Parameter& parameter : parameters)
    count += parameter.statistic() ? 0 : parameter.size();
  return count;
}

Graph::Graph(const Shape& input, const Architecture& architecture, const Value& freeze,
             const Objective& objective)
    : loss_(objective.loss) {
  nodes_.push_back({"input", "input", "the model's input", nullptr, {}, 0, input, {}});
  for (const Value& entry : flatten_layers(architecture).items) add(entry);
  score(static_cast<int>(nodes_.size()) - 1, objective.weight);
  for (const auto& auxiliary : objective.auxiliary) add_auxiliary(auxiliary, objective.weight);
  check_ends();
  for (const Value& pattern : freeze.is(Value::Kind::scalar) ? std::vector{freeze} : freeze.items) {
    freeze_matching(pattern);
  }
  lay_out_parameters();
}

void Graph::add(const Value& entry) {
  Node node;
  int type = 0;
  std::vector<std::string> from;
  const Fields common = common_layer_fields(type, node.name, from);
  for (const Field& field : common) read_field(field, entry, "layer");
  const std::shared_ptr<Layer> layer = layer_types()[type].make();
  const Fields fields = common + layer->fields();
  read_fields(fields, entry, fmt::format("layer '{}'", node.name));

  node.type = layer_types()[type].name;
  node.place = entry.place;
  node.layer = layer;
  try {
    check_name(node.name, nodes_);
    connect(node, *layer, from.empty() ? std::vector{nodes_.back().name} : from);
  } catch (const InputError& error) {
    throw InputError("{}: layer '{}': {}", node.place, node.name, error.what());
  }
  resolved_.items.push_back(write_fields(fields));
  nodes_.push_back(std::move(node));
}

void Graph::freeze_matching(const Value& pattern) {
  bool matched = false;
  for (Node& node : nodes_) {
    if (!name_matches(pattern.text, node.name) || node.parameters.empty()) continue;
    node.frozen = matched = true;
  }
  if (!matched) {
    throw InputError(
        "{}: model.freeze: '{}' matches no layer that has weights; 'lockstep check' lists the "
        "layers",
        pattern.place, pattern.text);
  }
}

void Graph::connect(Node& node, Layer& layer, const std::vector<std::string>& from) {
  if (layer.joins() != (from.size() > 1)) {
    throw InputError("a layer of type {} reads {}, but 'from' gives it {}", node.type,
                     layer.joins() ? "two or more layers" : "one layer", from.size());
  }
  std::vector<Shape> shapes;
  for (const std::string& name : from) {
    Node& source = nodes_[node.inputs.emplace_back(node_named(name))];
    ++source.readers;
    shapes.push_back(source.shape);
  }
  std::tie(node.shape, node.parameters) = connect_layer(layer, node.name, shapes);
}

int Graph::node_named(const std::string& name) const {
  const auto found = std::ranges::find(nodes_, name, &Node::name);
  if (found != nodes_.end()) return static_cast<int>(found - nodes_.begin());
  std::vector<std::string> names(nodes_.size());
  std::ranges::transform(nodes_, names.begin(), &Node::name);
  throw InputError("'from' names '{}', which is not an earlier layer{}", name,
                   suggest(name, names));
}

void Graph::score(int node, double weight) {
  const Node& last = nodes_[node];
  scored_.push_back({last.layer && last.layer->is_part_of(loss_) ? last.inputs[0] : node, weight});
}

void Graph::add_auxiliary(const Objective::Auxiliary& auxiliary, double weight) {
  try {
    const int node = node_named(auxiliary.from);
    if (nodes_[node].shape != output().shape) {
      throw InputError("'{}' gives {}, but the last layer gives {}", auxiliary.from,
                       to_string(nodes_[node].shape), to_string(output().shape));
    }
    ++nodes_[node].readers;
    score(node, weight * auxiliary.weight);
  } catch (const InputError& error) {
    throw InputError("{}: model.auxiliary_losses: {}", auxiliary.place, error.what());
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
  for (const bool frozen : {false, true}) {
    for (Node& node : std::views::reverse(nodes_)) {
      if (node.frozen != frozen) continue;
      for (Parameter& parameter : node.parameters) {
        parameter.offset = arena_size_;
        arena_size_ += round_up<Index>(parameter.size(), alignment / sizeof(float));
      }
    }
  }
}

std::vector<bool> Graph::needed_for(const std::vector<int>& ends) const {
  std::vector<bool> needed(nodes_.size());
  for (const int end : ends) needed[end] = true;
  for (std::size_t i = nodes_.size(); i-- > 0;) {
    for (const int input : nodes_[i].inputs) needed[input] = needed[input] || needed[i];
  }
  return needed;
}

const Node& Graph::head() const {
  const Node* node = &output();
  while (node->layer && node->layer->multiply_adds() == 0) node = &nodes_[node->inputs[0]];
  return *node;
}

std::vector<Parameter> Graph::parameters() const {
  std::vector<Parameter> all;
  for (const Node& node : nodes_) std::ranges::copy(node.parameters, std::back_inserter(all));
  return all;
}

Index Graph::parameter_count(bool with_frozen) const {
  Index count = 0;
  for (const Node& node : nodes_) count += with_frozen || !node.frozen ? node.learned_count() : 0;
  return count;
}

}  // namespace lockstep
