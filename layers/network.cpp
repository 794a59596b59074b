#include "layers/network.h"

#include <ranges>

#include "runtime/plan/buckets.h"

namespace lockstep {
namespace {

Index arena_end(const Node& node) {
  const Parameter& last = node.parameters.back();
  return last.offset + round_up<Index>(last.size(), alignment / sizeof(float));
}

class Builder {
 public:
  Builder(const Graph& graph, const BuildOptions& options)
      : graph_(graph), nodes_(graph.nodes()), options_(options) {}

  Network build() && {
    add_buffers();
    for (const Node& node : nodes_) passes_.push_back(new_pass(node));
    if (options_.fuse) fuse();
    forward();
    const View dlogits = loss();
    if (options_.training) backward(dlogits);
    return std::move(network_);
  }

 private:
  void add_buffers() {
    const std::size_t rows = options_.batch;
    const std::size_t label_bytes = rows * sizeof(std::int32_t);
    const std::size_t pixel_bytes = rows * graph_.input().size() * size_of(options_.source);
    const std::size_t labels_at = round_up(sizeof(StepState), alignment);
    const std::size_t pixels_at = labels_at + round_up(label_bytes, alignment);
    network_.input = program_.persistent(pixels_at + pixel_bytes);
    network_.state = network_.input.slice(0, sizeof(StepState));
    network_.labels = network_.input.slice(labels_at, label_bytes);
    network_.pixels = network_.input.slice(pixels_at, pixel_bytes);
    network_.scores = program_.persistent(rows * sizeof(Score));
    network_.weights = program_.persistent(graph_.arena_size() * sizeof(float));
    if (options_.training) network_.gradients = program_.persistent(network_.weights.bytes);
  }

  Pass new_pass(const Node& node) const {
    Pass pass{&program_,
              node.name,
              options_.batch,
              options_.training,
              options_.random.child(node.name),
              network_.state};
    pass.output_shape = node.shape;
    for (const Parameter& parameter : node.parameters) {
      const Range floats{parameter.offset, parameter.offset + parameter.size()};
      pass.parameters.push_back(slice_of(network_.weights, floats));
      if (options_.training) pass.gradients.push_back(slice_of(network_.gradients, floats));
    }
    for (const int input : node.inputs) pass.needs_input_gradient |= needs_gradient(input);
    return pass;
  }

  /// Whether any parameter is learned from the gradient of a node's output.
  bool needs_gradient(std::size_t node) const {
    return passes_[node].needs_input_gradient || !passes_[node].gradients.empty();
  }

  /// A ReLU moves into the layer before it, if nothing else reads that layer. Its backward stays.
  void fuse() {
    for (const Node& node : std::views::drop(nodes_, 1)) {
      const Node& source = nodes_[node.inputs[0]];
      if (node.layer->is_relu() && source.layer && source.layer->can_absorb_relu() &&
          source.readers == 1) {
        passes_[node.inputs[0]].absorbs_relu = true;
      }
    }
  }

  View per_channel(const std::vector<double>& values) {
    std::vector<float> expanded(graph_.input().channels);
    for (std::size_t c = 0; c < expanded.size(); ++c) {
      expanded[c] = static_cast<float>(values[values.size() == 1 ? 0 : c]);
    }
    return program_.constant(expanded);
  }

  void forward() {
    passes_[0].output = passes_[0].new_output();
    passes_[0].emit(Normalize{options_.source, options_.batch, graph_.input(), network_.pixels,
                              per_channel(options_.normalization.mean),
                              per_channel(options_.normalization.deviation), passes_[0].output});
    for (std::size_t i = 1; i < nodes_.size(); ++i) {
      Pass& pass = passes_[i];
      for (const int input : nodes_[i].inputs) pass.inputs.push_back(passes_[input].output);
      const bool absorbed = passes_[nodes_[i].inputs[0]].absorbs_relu;
      pass.output = absorbed ? pass.inputs[0] : nodes_[i].layer->forward(pass);
    }
  }

  View loss() {
    const View logits = passes_.back().output;
    const View dlogits = options_.training ? program_.transient(logits.bytes) : View{};
    program_.instructions.push_back(
        {SoftmaxCrossEntropy{options_.batch, graph_.output().shape.channels, network_.state, logits,
                             network_.labels, network_.scores, dlogits}});
    return dlogits;
  }

  void backward(View dlogits) {
    std::vector<Index> ends;
    for (const Node& node : std::views::reverse(nodes_)) {
      if (!node.parameters.empty()) ends.push_back(arena_end(node));
    }
    network_.buckets = plan_buckets(ends);
    auto bucket = network_.buckets.begin();

    // For each node, the gradient that each of its readers sends back.
    std::vector<std::vector<View>> arrivals(nodes_.size());
    arrivals.back().push_back(dlogits);
    passes_.back().dy_density = 1;
    for (std::size_t i = nodes_.size() - 1; i > 0; --i) {
      if (!needs_gradient(i)) continue;
      const Node& node = nodes_[i];
      const std::vector<View> sent = node.layer->backward(passes_[i], passes_[i].sum(arrivals[i]));
      for (std::size_t j = 0; j < sent.size(); ++j) {
        arrivals[node.inputs[j]].push_back(sent[j]);
        passes_[node.inputs[j]].dy_density += node.layer->dx_density(passes_[i].dy_density);
      }

      if (options_.reduce && !node.parameters.empty() && arena_end(node) == bucket->end) {
        program_.instructions.push_back(
            {Allreduce{slice_of(network_.gradients, *bucket++)}, Lane::communication, node.name});
      }
    }
  }

  const Graph& graph_;
  const std::vector<Node>& nodes_;
  const BuildOptions& options_;
  Network network_;
  Program& program_ = network_.program;
  std::vector<Pass> passes_;
};

}  // namespace

Network build_network(const Graph& graph, const BuildOptions& options) {
  return Builder(graph, options).build();
}

}  // namespace lockstep
