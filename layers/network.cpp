#include "layers/network.h"

#include <algorithm>
#include <ranges>
#include <span>
#include <utility>

#include "layers/fusion.h"
#include "layers/input.h"
#include "layers/rewrites.h"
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
    lay_out_input(graph_, options_, network_);
    add_output();
    network_.weights = program_.persistent(graph_.arena_size() * sizeof(float));
    if (training_) {
      network_.accumulates = options_.accumulate;
      network_.updates_early = optimize_.early_update;
      if (const DataType type = activation_type(options_.precision);
          optimize_.weight_copy && type != DataType::float32) {
        network_.weight_copy = program_.add({graph_.arena_size() * size_of(type), true}, type);
      }
      network_.gradients = program_.persistent(network_.weights.bytes);
      pass_gradients_ =
          options_.accumulate ? program_.persistent(network_.weights.bytes) : network_.gradients;
    }
    for (const Node& node : nodes_) passes_.push_back(new_pass(node));
    fuse();
    forward();
    if (optimize_.conv_moments && training_) join_moments(program_);
    if (optimize_.fold_norm && !training_) fold_norms(program_);
    finish();
    if (optimize_.fuse) work_on_pooled_gradients(program_);
    if (optimize_.pooled_stem) join_pooled_weights(program_);
    if (optimize_.multi_step && training_ && !options_.accumulate && tiny())
      network_.steps_per_launch = 8;
    return std::move(network_);
  }

 private:
  /// Whether launching a step could take a GPU about as long as running it.
  bool tiny() const {
    double flops = 0;
    for (const Instruction& instruction : program_.instructions) flops += instruction.flops();
    return flops < 1e10 && network_.input.bytes <= 1 << 20 && network_.weights.bytes <= 16 << 20;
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
              .batch = rows_,
              .precision = options_.precision,
              .optimize = optimize_,
              .training = training_,
              .learns = training_ && has_gradients(node),
              .reduces = options_.reduce,
              .random = options_.random.child(node.name),
              .state = network_.state,
              .output_shape = node.shape};
    for (const Parameter& parameter : node.parameters) {
      const Range floats{parameter.offset, parameter.offset + parameter.size()};
      pass.parameters.push_back(network_.weights.part(floats));
      if (!pass.weight_operand) {
        pass.weight_operand =
            (network_.weight_copy ? network_.weight_copy : network_.weights).part(floats);
      }
      if (pass.learns) pass.gradients.push_back(pass_gradients_.part(floats));
    }
    if (const int first = node.inputs.empty() ? 0 : node.inputs[0]; first > 0) {
      pass.x_density = nodes_[first].layer->y_density(passes_[first].x_density);
    }
    for (const int input : node.inputs) pass.needs_input_gradient |= needs_gradient(input);
    return pass;
  }

  /// Whether any parameter is learned from the gradient of a node's output.
  bool needs_gradient(std::size_t node) const {
    return passes_[node].needs_input_gradient ||
           (passes_[node].learns && nodes_[node].learned_count() > 0);
  }

  void fuse() {
    std::vector<bool> can_gate(nodes_.size());
    for (std::size_t i = 1; i < nodes_.size(); ++i) {
      can_gate[i] = nodes_[i].layer->can_gate(passes_[i]) && (!training_ || needs_gradient(i));
    }
    roles_ = optimize_.fuse ? fuse_layers(graph_, can_gate) : plain_roles(graph_);
    for (std::size_t i = 1; i < nodes_.size(); ++i) {
      passes_[i].absorbs_relu = roles_[i].absorbs_relu;
      passes_[i].gates = roles_[i].gates;
    }
  }

  std::span<const Scored> losses() const {
    return std::span(graph_.scored()).first(training_ ? graph_.scored().size() : 1);
  }

  /// By node, whether the goal depends on it.
  std::vector<bool> wanted_nodes() const {
    std::vector<int> ends;
    for (const Scored& scored : losses()) ends.push_back(scored.node);
    if (options_.goal == Goal::logits && options_.views == 1)
      ends.push_back(static_cast<int>(nodes_.size()) - 1);
    return graph_.needed_for(ends);
  }

  void forward() {
    emit_input(options_, network_, passes_[0]);
    const std::vector<bool> wanted = wanted_nodes();
    for (std::size_t i = 1; i < nodes_.size(); ++i) {
      if (!wanted[i]) continue;
      Pass& pass = passes_[i];
      for (const int input : roles_[i].inputs) pass.inputs.push_back(passes_[input].output);
      pass.output = roles_[i].absorbed ? pass.inputs[0] : nodes_[i].layer->forward(pass);
    }
  }

  View cast(const View& x, DataType type) {
    if (x.type == type) return x;
    const View y = program_.transient(x.count(), type);
    program_.instructions.push_back({Cast{x, y}});
    return y;
  }

  /// In fp32, and a row for each sample.
  View logits_of(int node) {
    const View& output = passes_[node].output;
    if (options_.views == 1) return cast(output, DataType::float32);
    const View joined = program_.transient(output.count() / options_.views, DataType::float32);
    program_.instructions.push_back({JoinViews{options_.batch, output, joined}});
    return joined;
  }

  void give_outputs() {
    const int node = losses()[0].node;
    const View output = options_.views == 1 ? passes_.back().output : logits_of(node);
    if (options_.views > 1 && &nodes_[node] != &graph_.output()) {
      program_.instructions.push_back(
          {ChannelSoftmax{nodes_[node].shape.channels, output, {}, network_.results}});
    } else {
      program_.instructions.push_back({Cast{output, network_.results}});
    }
  }

  /// All that comes after the last layer.
  void finish() {
    if (options_.goal == Goal::logits) {
      give_outputs();
      return;
    }
    // For each node, the gradient that each of its readers sends back.
    std::vector<std::vector<View>> arrivals(nodes_.size());
    for (bool auxiliary = false; const auto& [node, weight] : losses()) {
      const View logits = logits_of(node);
      const LossOperands operands{options_.batch,
                                  graph_.output().shape.channels,
                                  network_.state,
                                  logits,
                                  network_.rows,
                                  network_.results,
                                  training_ ? program_.transient(logits.bytes) : View{},
                                  options_.label_smoothing,
                                  network_.solver,
                                  static_cast<float>(weight),
                                  std::exchange(auxiliary, true),
                                  network_.targets};
      program_.instructions.push_back({graph_.loss() == Loss::softmax_cross_entropy
                                           ? Op{SoftmaxCrossEntropy{operands}}
                                           : Op{OutputLoss{operands, graph_.loss()}}});
      if (!training_) return;
      arrivals[node].push_back(cast(operands.dlogits, passes_[node].output.type));
      passes_[node].dy_density = 1;
    }
    backward(std::move(arrivals));
  }

  void backward(std::vector<std::vector<View>> arrivals) {
    std::vector<Index> ends;
    for (const Node& node : std::views::reverse(nodes_)) {
      if (has_gradients(node)) ends.push_back(arena_end(node));
    }
    network_.buckets = plan_buckets(ends);
    auto bucket = network_.buckets.begin();

    for (std::size_t i = nodes_.size() - 1; i > 0; --i) {
      const Node& node = nodes_[i];
      Pass& pass = passes_[i];
      if (roles_[i].skipped) {
        arrivals[roles_[i].inputs[0]] = arrivals[i];
        continue;
      }
      const std::vector<View> sent = needs_gradient(i) && !arrivals[i].empty()
                                         ? backward_of(i, arrivals[i])
                                         : std::vector<View>();
      for (std::size_t j = 0; j < sent.size(); ++j) {
        arrivals[roles_[i].inputs[j]].push_back(sent[j]);
        passes_[roles_[i].inputs[j]].dy_density += node.layer->dx_density(pass.dy_density);
      }
      if (has_gradients(node) && arena_end(node) == bucket->end) close_bucket(*bucket++, pass);
    }
    program_.instructions.insert(program_.instructions.end(), widenings_.begin(), widenings_.end());
  }

  std::vector<View> backward_of(std::size_t node, std::vector<View> gradients) {
    Pass& pass = passes_[node];
    if (pass.gates && gradients.size() > 1) {
      pass.more_dy = gradients.back();
      gradients.pop_back();
    }
    if (optimize_.recompute) recompute_input(node);
    return nodes_[node].layer->backward(pass, pass.sum(gradients));
  }

  /// A product's weights need its input. If nothing else does, that is cheaper to make than to
  /// keep.
  void recompute_input(std::size_t node) {
    const int relu = roles_[node].inputs[0];
    if (!passes_[node].learns || nodes_[node].layer->multiply_adds() == 0 ||
        !roles_[relu].skipped || nodes_[relu].readers != 1) {
      return;
    }
    const Pass& norm = passes_[roles_[relu].inputs[0]];
    if (std::optional<ChannelAffine> again = norm.recipe) {
      passes_[node].inputs[0] = again->y = norm.new_output();
      norm.emit(*again);
    }
  }

  void close_bucket(Range floats, const Pass& pass) {
    const View sum = network_.gradients.part(floats);
    if (options_.accumulate) {
      pass.emit_aside(Accumulate{network_.state, pass_gradients_.part(floats), sum});
    }
    const auto on_last_pass = [&](const Op& op, Lane lane) {
      return Instruction{op, lane, pass.layer, options_.accumulate};
    };
    std::vector<Instruction>& list = program_.instructions;
    if (options_.reduce && optimize_.bf16_gradients) {
      const View wire =
          program_.add({floats.size() * size_of(DataType::bfloat16), true}, DataType::bfloat16);
      list.push_back(
          on_last_pass(Cast{sum, wire}, optimize_.side_stream ? Lane::side : Lane::compute));
      list.push_back(on_last_pass(Allreduce{wire}, Lane::communication));
      // On a CPU it would hold up backward until the sum is there.
      (optimize_.early_update ? list : widenings_)
          .push_back(on_last_pass(Cast{wire, sum}, Lane::communication));
    } else if (options_.reduce) {
      list.push_back(on_last_pass(Allreduce{sum}, Lane::communication));
    }
  }

  const Graph& graph_;
  const std::vector<Node>& nodes_;
  const BuildOptions& options_;
  const Optimizations& optimize_ = options_.optimize;
  bool training_ = options_.goal == Goal::gradients;
  int rows_ = options_.batch * options_.views;
  Network network_;
  Program& program_ = network_.program;
  View pass_gradients_;
  std::vector<Pass> passes_;
  std::vector<Role> roles_;
  std::vector<Instruction> widenings_;
};

}  // namespace

Network build_network(const Graph& graph, const BuildOptions& options) {
  return Builder(graph, options).build();
}

void write_weights(const Network& network, const std::vector<float>& weights, Executor& executor) {
  executor.write(network.weights, weights.data());
  if (!network.weight_copy) return;
  std::vector<std::byte> bytes(network.weight_copy.bytes);
  const Array copy{bytes.data(), network.weight_copy.type};
  for (Index i = 0; i < std::ssize(weights); ++i) copy.set(i, weights[i]);
  executor.write(network.weight_copy, bytes.data());
}

SolverState first_solver_state(Precision precision) {
  return {.loss_scale = precision == Precision::fp16 ? 65536.0F : 1.0F};
}

}  // namespace lockstep
