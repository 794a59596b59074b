#include <gmock/gmock.h>

#include <cmath>

#include "core/yaml.h"
#include "tests/support/fixtures.h"
#include "tests/support/sample_network.h"

namespace lockstep::test {
namespace {

using testing::HasSubstr;

Graph graph_of(const std::string& layers) { return {{3, {8, 8}}, {parse_yaml(layers, "m.yaml")}}; }

TEST(Graph, RefusesWhatDoesNotFit) {
  const std::vector<std::pair<std::string, std::string>> faults{
      {"[{name: c, type: conv, channels: 2, kernal: 5}]",
       "m.yaml:1:37: layer 'c': unknown key 'kernal' (did you mean 'kernel'?)"},
      {"[{type: conv, kernel: 5}]", "layer 'conv1': missing key 'channels'"},
      {"[{type: maxpool}]", "'type' cannot be 'maxpool' (did you mean 'max_pool'?)"},
      {"[{type: conv, channels: 2, kernel: 9}]", "9x9 window does not fit its input, 3x8x8"},
      {"[{type: conv, channels: 4, kernel: 1, groups: 2}]", "must divide its 3 input"},
      {"[{type: conv, channels: 2.5, kernel: 1}]", "must be a whole number from 1, but is '2.5'"},
      {"[{type: max_pool, kernel: 2, padding: 2}]", "more than half its kernel"},
      {"[{type: relu}]", "this last layer gives 3x8x8"},
      {"[{type: relu}, {type: linear, units: 2, from: input}]", "'relu1': no later layer reads it"},
      {"[{type: linear, units: 2, from: later}, {name: later, type: relu}]",
       "not an earlier layer"},
      {"[{type: linear, units: 2}, {type: add, from: [input, linear1]}]", "are 3x8x8 and 2"},
      {"[{type: max_pool, kernel: 2}, {type: concat, from: [input, max_pool1]}]",
       "one height and width"},
      {"[{type: add}]", "reads two or more layers"},
      {"[{name: a, type: relu}, {name: a, type: relu}]", "already taken, by m.yaml:1:2"},
      {"[{type: linear, units: 1000000000}]", "more than the limit"},
      {"[relu]", "expected keys with values"},
      {"[]", "must be a list of 1 to"},
  };
  for (const auto& fault : faults) {
    EXPECT_THAT(input_error([&] { graph_of(fault.first); }), HasSubstr(fault.second));
  }
}

TEST(Graph, MadeUpNamesAvoidGivenOnes) {
  const Graph graph =
      graph_of("[{type: linear, units: 2}, {name: linear1, type: linear, units: 2}]");
  EXPECT_EQ(graph.nodes()[1].name, "linear2");
}

TEST(Arena, RoundTripsPytorchsLayout) {
  const Graph graph =
      graph_of("[{type: conv, channels: 2, kernel: [2, 3]}, {type: linear, units: 2}]");
  const Arena arena = initial_weights(graph, Random(1));
  const Tensors tensors = to_tensors(graph, arena);
  const Tensor& weight = tensors.at("conv1.weight");
  EXPECT_THAT(weight.dims, testing::ElementsAre(2, 3, 2, 3));
  // Filter 1, channel 2, row 0, column 1.
  EXPECT_EQ(weight.values[18 + 12 + 1], arena[graph.parameters()[0].offset + 18 + 3 + 2]);
  EXPECT_EQ(from_tensors(graph, tensors, "file"), arena);
}

TEST(Arena, InitialisersHaveTheirVariance) {
  constexpr double fan_in = 192;
  constexpr double fan_out = 500;
  const std::vector<std::pair<std::string, double>> variances{
      {"pytorch", 1 / (3 * fan_in)},
      {"lecun_uniform", 1 / fan_in},
      {"xavier_uniform", 2 / (fan_in + fan_out)},
      {"kaiming_normal", 2 / fan_in},
      {"lecun_normal", 1 / fan_in},
      {"xavier_normal", 2 / (fan_in + fan_out)},
      {"kaiming_uniform", 2 / fan_in},
      {"kaiming_normal_fan_out", 2 / fan_out},
      {"normal, init_std: 0.5", 0.25},
      {"zeros", 0}};
  for (const auto& [init, variance] : variances) {
    const Graph graph = graph_of("[{type: linear, units: 500, init: " + init + "}]");
    const Tensors tensors = to_tensors(graph, initial_weights(graph, Random(1)));
    double squares = 0;
    for (const float value : tensors.at("linear1.weight").values) squares += value * value;
    EXPECT_NEAR(squares / (fan_in * fan_out), variance, 0.02 * variance) << init;
    EXPECT_EQ(tensors.at("linear1.bias").values == std::vector<float>(500), init != "pytorch");
  }
}

TEST(Network, FusesOnlyAReluThatIsTheSoleReader) {
  const SampleNetwork fused({3, {12, 10}}, branching_layers, {});
  const SampleNetwork plain({3, {12, 10}}, branching_layers, {.optimize = Optimizations::none()});
  EXPECT_EQ(count_ops<Activate>(plain.network), 5);
  EXPECT_EQ(count_ops<Activate>(fused.network), 2);
  EXPECT_EQ(count_ops<Dropout>(fused.network), 0);
}

TEST(Network, BatchNormTakesItsAddAndReluBothWays) {
  const auto build = [](Goal goal) {
    return SampleNetwork({3, {12, 10}}, residual_layers,
                         {.batch = 2, .goal = goal, .optimize = Optimizations::for_gpu()})
        .network;
  };
  const Network training = build(Goal::gradients);
  EXPECT_EQ(count_ops<Add>(training) + count_ops<Activate>(training) +
                count_ops<ActivateBackward>(training),
            0);
  EXPECT_EQ(count_ops<ChannelAffine>(training), 5 + 1) << "one is recomputed";
  EXPECT_EQ(count_ops<ChannelAffine>(build(Goal::logits)), 0);
}

TEST(Network, ReducesWhileBackwardStillRuns) {
  const SampleNetwork sample({3, {12, 10}}, branching_layers,
                             {.goal = Goal::gradients, .reduce = true});
  const auto& ops = sample.network.program.instructions;
  const auto first = std::ranges::find(ops, Lane::communication, &Instruction::lane);
  EXPECT_GT(
      std::count_if(first, ops.end(), [](const auto& op) { return op.lane == Lane::compute; }), 10);
  EXPECT_EQ(count_ops<Allreduce>(sample.network), sample.network.buckets.size());
  EXPECT_EQ(sample.network.buckets.back().end, sample.graph.arena_size());
}

TEST(Dropout, DrawsDependOnTheStepAndTheGlobalRow) {
  const DropoutRule rule{0.3F, Random(1)};
  const auto mask = [&](Index step, int first_row, int row) {
    std::vector<float> factors(10'000);
    for (std::uint32_t i = 0; i < factors.size(); ++i) {
      factors[i] = rule.factor(rule.stream({.step = step, .first_row = first_row}, row), i);
    }
    return factors;
  };
  EXPECT_NEAR(static_cast<double>(std::ranges::count(mask(0, 0, 5), 0.0F)), 3000, 180);
  EXPECT_EQ(mask(0, 0, 5), mask(0, 4, 1));
  EXPECT_NE(mask(0, 0, 5), mask(0, 0, 4));
  EXPECT_NE(mask(0, 0, 5), mask(1, 0, 5));
}

}  // namespace
}  // namespace lockstep::test
