#pragma once

#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "layers/blocks.h"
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
  bool frozen = false;

  /// The values in its parameters, statistics aside.
  Index learned_count() const;
};

/// Throws an InputError that starts with `what`, if so many rows are empty or past the limit.
void check_size(const std::string& what, Index rows, const Shape& row);

/// A layer's output and its parameters, with their sizes checked and their names after `name`.
std::pair<Shape, std::vector<Parameter>> connect_layer(Layer& layer, const std::string& name,
                                                       const std::vector<Shape>& inputs);

/// What training makes small.
struct Objective {
  struct Auxiliary {
    std::string from;
    double weight = 1;
    std::string place;
  };

  Loss loss = Loss::softmax_cross_entropy;
  double weight = 1;
  std::vector<Auxiliary> auxiliary{};
};

/// A node that a loss reads.
struct Scored {
  int node;
  double weight;
};

/// A model's layers, connected and with their shapes known. Node 0 is the input, every node comes
/// after those it reads, and the last one gives the output.
class Graph {
 public:
  Graph() = default;
  /// `freeze` holds patterns of the layers whose tensors stay as they are.
  Graph(const Shape& input, const Architecture& architecture, const Value& freeze = {},
        const Objective& objective = {});

  const std::vector<Node>& nodes() const { return nodes_; }
  const Shape& input() const { return nodes_.front().shape; }
  const Node& output() const { return nodes_.back(); }

  Loss loss() const { return loss_; }
  /// The main loss's first, and then the auxiliary ones.
  const std::vector<Scored>& scored() const { return scored_; }

  /// By node, whether it is one of `ends` or leads to one.
  std::vector<bool> needed_for(const std::vector<int>& ends) const;

  /// The last layer of products, which sets the number of classes.
  const Node& head() const;

  /// The list of plain layers, with every name and default spelled out.
  const Value& resolved() const { return resolved_; }

  /// In the order of the layers.
  std::vector<Parameter> parameters() const;
  Index parameter_count(bool with_frozen = true) const;
  /// The size of the arena in floats. The last layer comes first, which is the order in which
  /// backward finishes the gradients, so a bucket is one slice. Frozen layers come after all.
  Index arena_size() const { return arena_size_; }

 private:
  void add(const Value& entry);
  void freeze_matching(const Value& pattern);
  void connect(Node& node, Layer& layer, const std::vector<std::string>& from);
  void check_ends() const;
  int node_named(const std::string& name) const;
  void score(int node, double weight);
  void add_auxiliary(const Objective::Auxiliary& auxiliary, double weight);
  void lay_out_parameters();

  std::vector<Node> nodes_;
  Value resolved_ = Value::list();
  Index arena_size_ = 0;
  Loss loss_ = Loss::softmax_cross_entropy;
  std::vector<Scored> scored_;
};

}  // namespace lockstep
