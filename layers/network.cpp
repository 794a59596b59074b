#include "layers/network.h"

#include <algorithm>
#include <ranges>

#include "runtime/plan/buckets.h"

namespace lockstep {
namespace {

bool has_gradients(const Node& node) { return !node.parameters.empty() && !node.frozen; }

Index arena_end(const Node& node) {
  const Parameter& last = node.parameters.back();
  return last.offset + round_up<Index>(last.size(), alignment / sizeof(float));
}

class Builder {
 public:
  Builder(const Graph& graph, const BuildOptions& options)
      : graph_(graph), nodes_(graph.nodes()), options_(options) {}

  Network build() && {
    add_input();
    add_output();
    network_.weights = program_.persistent(graph_.arena_size() * sizeof(float));
    if (training_) {
      network_.accumulates = options_.accumulate;
      network_.gradients = program_.persistent(network_.weights.bytes);
      pass_gradients_ =
          options_.accumulate ? program_.persistent(network_.weights.bytes) : network_.gradients;
    }
    for (const Node& node : nodes_) passes_.push_back(new_pass(node));
    if (options_.fuse) fuse();
    forward();
    if (options_.goal == Goal::logits) {
      program_.instructions.push_back({Cast{passes_.back().output, network_.results}});
    } else {
      const View dlogits = loss();
      if (training_) backward(dlogits);
    }
    return std::move(network_);
  }

 private:
  void add_input() {
    const std::size_t row_bytes = options_.batch * sizeof(RowInfo);
    const std::size_t pixel_bytes =
        options_.batch * graph_.input().size() * size_of(options_.source);
    const std::size_t rows_at = round_up(sizeof(StepState), alignment);
    const std::size_t pixels_at = rows_at + round_up(row_bytes, alignment);
    network_.input = program_.persistent(pixels_at + pixel_bytes);
    network_.state = network_.input.slice(0, sizeof(StepState));
    network_.rows = network_.input.slice(rows_at, row_bytes);
    network_.pixels = network_.input.slice(pixels_at, pixel_bytes);
    network_.pixels.type = options_.source;
  }

  void add_output() {
    const std::size_t row_bytes = options_.goal == Goal::logits
                                      ? graph_.output().shape.channels * sizeof(float)
                                      : sizeof(Score);
    const std::size_t results_at = round_up(sizeof(SolverState), alignment);
    network_.output = program_.constant(std::vector{first_solver_state(options_.precision)});
    network_.output.bytes = program_.buffers.back().bytes = results_at + options_.batch * row_bytes;
    network_.solver = network_.output.slice(0, sizeof(SolverState));
    network_.results = network_.output.slice(results_at, options_.batch * row_bytes);
  }

  Pass new_pass(const Node& node) const {
    Pass pass{.program = &program_,
              .layer = node.name,
              .batch = options_.batch,
              .precision = options_.precision,
              .training = training_,
              .learns = training_ && has_gradients(node),
              .reduces = options_.reduce,
              .random = options_.random.child(node.name),
              .state = network_.state,
              .output_shape = node.shape};
    for (const Parameter& parameter : node.parameters) {
      const Range floats{parameter.offset, parameter.offset + parameter.size()};
      pass.parameters.push_back(network_.weights.part(floats));
      if (pass.learns) pass.gradients.push_back(pass_gradients_.part(floats));
    }
    for (const int input : node.inputs) pass.needs_input_gradient |= needs_gradient(input);
    return pass;
  }

  /// Whether any parameter is learned from the gradient of a node's output.
  bool needs_gradient(std::size_t node) const {
    return passes_[node].needs_input_gradient ||
           (passes_[node].learns && nodes_[node].learned_count() > 0);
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

  void normalize() {
    const auto& [mean, deviation, picture] = options_.normalization;
    passes_[0].output = passes_[0].new_output();
    Normalize op{options_.batch,         graph_.input(),   network_.pixels, {},
                 per_channel(deviation), passes_[0].output};
    if (picture.values.empty()) {
      op.mean = per_channel(mean);
    } else {
      op.mean = program_.constant(picture.values);
      op.mean_extent = {static_cast<int>(picture.dims[1]), static_cast<int>(picture.dims[2])};
      op.rows = network_.rows;
    }
    passes_[0].emit(op);
  }

  void forward() {
    normalize();
    for (std::size_t i = 1; i < nodes_.size(); ++i) {
      Pass& pass = passes_[i];
      for (const int input : nodes_[i].inputs) pass.inputs.push_back(passes_[input].output);
      const bool absorbed = passes_[nodes_[i].inputs[0]].absorbs_relu;
      pass.output = absorbed ? pass.inputs[0] : nodes_[i].layer->forward(pass);
    }
  }

  View cast(const View& x, DataType type) {
    if (x.type == type) return x;
    const View y = program_.transient(x.count(), type);
    program_.instructions.push_back({Cast{x, y}});
    return y;
  }

  View loss() {
    const View logits = cast(passes_.back().output, DataType::float32);
    const View dlogits = training_ ? program_.transient(logits.bytes) : View{};
    program_.instructions.push_back({SoftmaxCrossEntropy{
        options_.batch, graph_.output().shape.channels, network_.state, logits, network_.rows,
        network_.results, dlogits, options_.label_smoothing, network_.solver}});
    return training_ ? cast(dlogits, passes_.back().output.type) : dlogits;
  }

  void backward(View dlogits) {
    std::vector<Index> ends;
    for (const Node& node : std::views::reverse(nodes_)) {
      if (has_gradients(node)) ends.push_back(arena_end(node));
    }
    network_.buckets = plan_buckets(ends);
    auto bucket = network_.buckets.begin();

    // For each node, the gradient that each of its readers sends back.
    std::vector<std::vector<View>> arrivals(nodes_.size());
    arrivals.back().push_back(dlogits);
    passes_.back().dy_density = 1;
    for (std::size_t i = nodes_.size() - 1; i > 0; --i) {
      const Node& node = nodes_[i];
      Pass& pass = passes_[i];
      const std::vector<View> sent = needs_gradient(i)
                                         ? node.layer->backward(pass, pass.sum(arrivals[i]))
                                         : std::vector<View>();
      for (std::size_t j = 0; j < sent.size(); ++j) {
        arrivals[node.inputs[j]].push_back(sent[j]);
        passes_[node.inputs[j]].dy_density += node.layer->dx_density(pass.dy_density);
      }
      if (has_gradients(node) && arena_end(node) == bucket->end) close_bucket(*bucket++, pass);
    }
  }

  void close_bucket(Range floats, const Pass& pass) {
    const View sum = network_.gradients.part(floats);
    if (options_.accumulate)
      pass.emit(Accumulate{network_.state, pass_gradients_.part(floats), sum});
    if (options_.reduce) {
      program_.instructions.push_back(
          {Allreduce{sum}, Lane::communication, pass.layer, options_.accumulate});
    }
  }

  const Graph& graph_;
  const std::vector<Node>& nodes_;
  const BuildOptions& options_;
  bool training_ = options_.goal == Goal::gradients;
  Network network_;
  Program& program_ = network_.program;
  View pass_gradients_;
  std::vector<Pass> passes_;
};

}  // namespace

Network build_network(const Graph& graph, const BuildOptions& options) {
  return Builder(graph, options).build();
}

SolverState first_solver_state(Precision precision) {
  return {.loss_scale = precision == Precision::fp16 ? 65536.0F : 1.0F};
}

}  // namespace lockstep
