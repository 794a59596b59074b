#include "tests/support/parity.h"

#include <fmt/format.h>
#include <gtest/gtest.h>

#include <algorithm>
#include <cmath>

#include "tests/support/op_cases.h"
#include "tests/support/reference.h"
#include "tests/support/sample_network.h"

namespace lockstep::test {
namespace {

void expect_output(const OpCase::Output& output, Executor& executor, Reference& reference) {
  const View& view = output.view;
  if (output.holds == OpCase::Holds::floats) {
    expect_close(read_floats(executor, view), reference.values(view), output.rounding);
  } else if (output.holds == OpCase::Holds::solver) {
    SolverState found;
    executor.read(view, &found);
    const SolverState& expected = *reference.raw<SolverState>(view);
    EXPECT_EQ(std::tie(found.diverged, found.updates, found.steps_at_scale, found.loss_scale),
              std::tie(expected.diverged, expected.updates, expected.steps_at_scale,
                       expected.loss_scale));
  } else if (output.holds == OpCase::Holds::bits) {
    std::vector<std::uint8_t> bits(view.bytes);
    executor.read(view, bits.data());
    EXPECT_TRUE(std::equal(bits.begin(), bits.end(), reference.raw<std::uint8_t>(view)));
  } else if (output.holds == OpCase::Holds::cells) {
    std::vector<WindowCell> cells(view.bytes / sizeof(WindowCell));
    executor.read(view, cells.data());
    EXPECT_TRUE(std::equal(cells.begin(), cells.end(), reference.raw<WindowCell>(view)));
  } else {
    std::vector<Score> scores(view.bytes / sizeof(Score));
    executor.read(view, scores.data());
    for (std::size_t row = 0; row < scores.size(); ++row) {
      const double loss = reference.loss(view, static_cast<Index>(row));
      EXPECT_NEAR(scores[row].loss, loss, 1e-6 * (1 + loss)) << "row " << row;
      const Score& expected = reference.raw<Score>(view)[row];
      EXPECT_EQ(std::tie(scores[row].place, scores[row].label, scores[row].guess),
                std::tie(expected.place, expected.label, expected.guess))
          << "row " << row;
    }
  }
}

void expect_case(const OpCase& test, Backend& backend) {
  Executor executor(make_plan(test.program, backend), backend);
  executor.run();
  Reference reference(test.program);
  reference.run();
  for (const OpCase::Output& output : test.outputs) {
    SCOPED_TRACE(fmt::format("buffer {}", output.view.buffer));
    expect_output(output, executor, reference);
  }
}

void expect_gradients(const Shape& input, const std::string& layers, Backend& backend) {
  const SampleNetwork sample(
      input, layers, {.batch = 4, .goal = Goal::gradients, .optimize = Optimizations::for_gpu()});
  const Network& network = sample.network;
  Executor executor(make_plan(network.program, backend), backend);
  executor.write(network.weights, sample.weights.data());
  executor.write(network.input, sample.input(0).data());
  executor.run();
  const std::vector<float> gradients = read_floats(executor, network.gradients);

  // Unfused, and cut off after the loss, so that it owes nothing to any backward op.
  Network plain =
      SampleNetwork(input, layers,
                    {.batch = 4, .goal = Goal::gradients, .optimize = Optimizations::none()})
          .network;
  auto& ops = plain.program.instructions;
  while (!std::holds_alternative<SoftmaxCrossEntropy>(ops.back().op)) ops.pop_back();
  Reference reference(plain.program);
  reference.write(plain.weights, sample.weights.data());
  reference.write(plain.input, sample.input(0).data());
  const auto loss_with = [&](Index i, double change) {
    reference.values(plain.weights)[i] = sample.weights[i] + change;
    reference.run();
    reference.values(plain.weights)[i] = sample.weights[i];
    const auto loss = [&](Index row) { return reference.loss(plain.results, row); };
    return (loss(0) + loss(1) + loss(2)) / 3;
  };

  for (const Parameter& parameter : sample.graph.parameters()) {
    if (parameter.statistic()) continue;
    SCOPED_TRACE(parameter.name);
    const Index probes = std::min<Index>(parameter.size(), 12);
    std::vector<float> found;
    std::vector<double> expected;
    for (Index probe = 0; probe < probes; ++probe) {
      const Range share = share_of(parameter.size(), probe, probes);
      const Index i = parameter.offset + share.begin + Random(3).bits(probe) % share.size();
      // So small a step all but never crosses a kink.
      constexpr double step = 1e-7;
      found.push_back(gradients[i]);
      expected.push_back((loss_with(i, step) - loss_with(i, -step)) / (2 * step));
    }
    EXPECT_NE(std::ranges::count(found, 0.0F), probes) << "every probe is zero";
    expect_close(found, expected);
  }
}

/// Reports an exception as a failure, so that the cases after it still run.
template <class Work>
void as_case(const std::string& name, const Work& work) {
  SCOPED_TRACE(name);
  try {
    work();
  } catch (const std::exception& error) {
    ADD_FAILURE() << error.what();
  }
}

}  // namespace

void expect_close(std::span<const float> found, std::span<const double> expected,
                  DataType rounding) {
  ASSERT_EQ(found.size(), expected.size());
  double largest = 0;
  for (const double value : expected) largest = std::fmax(largest, std::abs(value));
  // A 16-bit result may be rounded twice, by half a unit in the last place each time.
  const double narrow = rounding == DataType::bfloat16 ? 0x1p-7 : 0x1p-10;
  const double tolerance = (rounding == DataType::float32 ? 2e-5 : narrow) * largest + 1e-30;
  for (std::size_t i = 0; i < found.size(); ++i) {
    if (std::isnan(expected[i]) && std::isnan(found[i])) continue;
    ASSERT_NEAR(found[i], expected[i], tolerance) << "at " << i << " of " << found.size();
  }
}

void expect_family_matches_reference(const std::string& family, Backend& backend) {
  const std::vector<OpCase> cases = op_cases(family);
  EXPECT_FALSE(cases.empty());
  for (const OpCase& test : cases) as_case(test.name, [&] { expect_case(test, backend); });
}

void expect_gradients_match_finite_differences(Backend& backend) {
  const char* shortcut =
      "{type: conv, channels: 9, kernel: [2, 3], stride: 2}, "
      "{type: add, from: [conv2, conv1], fit: true}";
  const char* narrowing =
      "{type: conv, channels: 4, kernel: 1}, "
      "{type: add, from: [conv2, conv1], fit: true}, {type: relu}";
  for (const char* middle :
       {"{type: conv, channels: 17, kernel: [3, 2], stride: [2, 1], padding: 1}",
        "{type: conv, channels: 9, kernel: 2, dilation: 2, groups: 3, bias: false}",
        "{type: conv, channels: 19, kernel: 3}, {type: relu}, {type: max_pool, kernel: 2}",
        "{type: max_pool, kernel: 3, stride: 2, padding: 1, ceil_mode: true}",
        "{type: avg_pool, kernel: 3, stride: 2, padding: 1, ceil_mode: true}",
        "{type: avg_pool, kernel: [2, 3], padding: 1, count_include_pad: false}",
        "{type: linear, units: 13}, {type: relu}",
        "{type: linear, units: 7, bias: false}",
        "{type: relu}",
        "{type: leaky_relu, negative_slope: 0.3}",
        "{type: sigmoid}",
        "{type: tanh}",
        "{type: gelu}",
        "{type: silu}",
        "{type: relu, steepness: -2, gain: 0.5, shift: 1}",
        "{type: sigmoid, steepness: 2, limit: 1}",
        "{type: tanh, gain: 1.7}",
        "{type: gaussian}",
        "{type: softsign}",
        "{type: sin}",
        "{type: cos}",
        "{type: abs}",
        "{type: softplus}",
        "{type: elu, alpha: 0.5}",
        "{type: piecewise, x: [-1, 0, 0, 2], y: [1, 0, 0.5, 3]}",
        "{type: softmax}",
        "{type: lrn, size: 4, alpha: 2, within_channel: true}",
        "{type: conv, channels: 5, kernel: 3, stride: 3, ceil_mode: true}",
        "{type: max_pool, kernel: 2, stride: 1, padding_end: 1}",
        "{type: local, channels: 4, kernel: 3, stride: 2, padding: 1, ceil_mode: true}",
        "{type: local, channels: 2, kernel: 2}, {type: relu}",
        shortcut,
        narrowing,
        "{type: dropout, p: 0.4}",
        "{type: tanh}, {type: add, from: [conv1, tanh1, conv1]}, {type: relu}",
        "{type: tanh}, {type: batch_norm}, {type: relu}",
        "{type: tanh}, {type: batch_norm, affine: false}",
        "{type: linear, units: 9}, {type: tanh}, {type: batch_norm}",
        "{type: scale}, {type: relu}",
        "{type: scale, bias: false}",
        "{type: lrn, size: 4, alpha: 2}",
        "{type: global_avg_pool}",
        "{type: global_max_pool}",
        "{type: conv, channels: 12, kernel: [1, 3], groups: 6}",
        "{type: conv, channels: 3, kernel: 1}, {type: concat, from: [conv1, conv2, conv1]}"}) {
    const std::string layers = fmt::format(
        "[{{type: conv, channels: 6, kernel: 2}}, {}, {{type: linear, units: 5}}]", middle);
    as_case(middle, [&] { expect_gradients({3, {9, 8}}, layers, backend); });
  }
  as_case("branching", [&] { expect_gradients({3, {7, 6}}, branching_layers, backend); });
  as_case("residual", [&] { expect_gradients({3, {7, 6}}, residual_layers, backend); });
}

}  // namespace lockstep::test
