#pragma once

#include <memory>
#include <string>
#include <vector>

#include "layers/layer.h"

namespace lockstep {

struct Node {
  std::string name;
  std::string type;
  std::string place;
  std::shared_ptr<const Layer> layer;  ///< Null for the input.
  std::vector<int> inputs;             ///< Earlier nodes.
  int readers = 0;
  Shape shape;
  std::vector<Parameter> parameters;
};

/// A model's layers, connected and with their shapes known. Node 0 is the input, every node comes
/// after those it reads, and the last one gives the class scores.
class Graph {
 public:
  static constexpr std::size_t most_layers = 10'000;

  Graph() = default;
  /// `layers` is the list from a config.
  Graph(const Shape& input, const Value& layers);

  const std::vector<Node>& nodes() const { return nodes_; }
  const Shape& input() const { return nodes_.front().shape; }
  const Node& output() const { return nodes_.back(); }

  /// The list again, with every name and default spelled out.
  const Value& resolved() const { return resolved_; }

  /// In the order of the layers.
  std::vector<Parameter> parameters() const;
  Index parameter_count() const;
  /// The size of the arena in floats. The last layer comes first, which is the order in which
  /// backward finishes the gradients, so a bucket is one slice.
  Index arena_size() const { return arena_size_; }

 private:
  void add(const Value& entry, const std::vector<std::string>& given_names);
  std::string unused_name(const std::string& type, const std::vector<std::string>& given) const;
  void connect(Node& node, Layer& layer, const std::vector<std::string>& from);
  void check_ends() const;
  void lay_out_parameters();

  std::vector<Node> nodes_;
  Value resolved_ = Value::list();
  Index arena_size_ = 0;
};

/// The keys that every layer takes, bound to the caller's variables.
Fields common_layer_fields(int& type, std::string& name, std::vector<std::string>& from);

}  // namespace lockstep
