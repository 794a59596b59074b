#include "tests/support/sample_network.h"

#include <cstring>

#include "core/yaml.h"
#include "train/updates.h"

namespace lockstep::test {

const char* const branching_layers = R"([
  {name: stem, type: conv, channels: 18, kernel: 3, padding: 1},
  {name: fork, type: relu},
  {name: left, type: conv, channels: 18, kernel: 3, padding: 1},
  {name: gate, type: relu},
  {name: right, type: conv, channels: 18, kernel: 1, from: fork, bias: false},
  {type: add, from: [left, gate, right, fork]},
  {type: conv, channels: 24, kernel: 3},
  {type: relu},
  {type: max_pool, kernel: 2},
  {type: linear, units: 300},
  {type: relu},
  {type: dropout, p: 0.25},
  {type: linear, units: 300},
  {type: gelu},
  {type: linear, units: 5}])";

const char* const normalized_layers = R"([
  {name: stem, type: conv, channels: 16, kernel: 3, bias: false},
  {type: batch_norm, sync: true},
  {name: fork, type: relu},
  {type: conv, channels: 16, kernel: 3, padding: 1, groups: 16, bias: false},
  {name: branch, type: batch_norm, sync: true},
  {type: add, from: [fork, branch]},
  {name: join, type: silu},
  {name: local, type: lrn, alpha: 0.1},
  {type: concat, from: [join, local]},
  {type: scale},
  {type: avg_pool, kernel: 2},
  {type: linear, units: 120},
  {type: tanh},
  {type: linear, units: 5}])";

const char* const residual_layers = R"([
  {type: conv, channels: 8, kernel: 3, bias: false}, {type: batch_norm}, {name: first, type: relu},
  {type: conv, channels: 24, kernel: 1, bias: false}, {type: batch_norm}, {type: relu},
  {type: conv, channels: 8, kernel: 3, padding: 1, bias: false}, {name: branch, type: batch_norm},
  {type: add, from: [branch, first]}, {name: second, type: relu},
  {type: conv, channels: 16, kernel: 1, bias: false}, {name: left, type: batch_norm},
  {type: conv, channels: 16, kernel: 1, bias: false, from: second}, {name: right, type: batch_norm},
  {type: add, from: [left, right]}, {type: relu},
  {type: linear, units: 250}, {type: linear, units: 5}])";

SampleNetwork::SampleNetwork(const Shape& input, const std::string& layers,
                             const BuildOptions& options, bool updates)
    : graph(input, {parse_yaml(layers, "layers")}), weights(initial_weights(graph, Random(1))) {
  BuildOptions scaled = options;
  scaled.normalization = {{128}, {40}};
  network = build_network(graph, scaled);
  if (updates)
    add_updates(network, graph, {.weight_decay = 0.01, .momentum = 0.9}, options.precision);
}

std::vector<std::byte> SampleNetwork::input(Index step) const {
  const Random random = Random(2).child(step);
  std::vector<std::byte> bytes(network.input.bytes);
  for (std::size_t i = 0; i < bytes.size(); ++i) bytes[i] = static_cast<std::byte>(random.bits(i));
  std::vector<RowInfo> labels(network.rows.bytes / sizeof(RowInfo));
  const auto rows = static_cast<int>(labels.size()) - 1;
  for (int row = 0; row < rows; ++row) {
    labels[row].label = static_cast<int>(random.child(1).bits(row) % graph.output().shape.channels);
  }
  const StepState state{step,
                        0.05F / static_cast<float>(step + 1),
                        1.0F / static_cast<float>(rows),
                        0,
                        rows,
                        2 * rows,
                        last_pass(step) && network.accumulates ? 1 : 0};
  std::memcpy(bytes.data() + network.state.offset, &state, sizeof state);
  std::memcpy(bytes.data() + network.rows.offset, labels.data(), network.rows.bytes);
  return bytes;
}

std::vector<float> read_floats(Executor& executor, const View& view) {
  std::vector<float> values(view.count());
  std::vector<std::byte> bytes(view.bytes);
  executor.read(view, bytes.data());
  for (Index i = 0; i < view.count(); ++i) values[i] = Array{bytes.data(), view.type}[i];
  return values;
}

}  // namespace lockstep::test
