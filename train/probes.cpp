#include "train/probes.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <future>

#include "core/stopwatch.h"
#include "core/yaml.h"
#include "layers/arena.h"
#include "layers/network.h"
#include "runtime/cpu/cpu_backend.h"
#include "train/updates.h"

namespace lockstep {
namespace {

// No ReLU or max pooling, in which rounding could send a gradient another way.
constexpr const char* layers = R"([
  {type: conv, channels: 32, kernel: 3, bias: false}, {type: batch_norm}, {type: silu},
  {type: conv, channels: 64, kernel: 3}, {type: tanh}, {type: avg_pool, kernel: 2},
  {type: linear, units: 10}])";
// Something for each optimisation.
constexpr const char* residual_layers = R"([
  {type: conv, channels: 16, kernel: 3, stride: 2, bias: false}, {type: batch_norm},
  {name: fork, type: relu},
  {type: conv, channels: 16, kernel: 1, bias: false}, {type: batch_norm}, {type: relu},
  {type: conv, channels: 16, kernel: 1, bias: false}, {name: branch, type: batch_norm},
  {type: add, from: [fork, branch]}, {type: relu}, {type: linear, units: 10}])";
constexpr int rows = 16;

double error_of(const std::vector<float>& found, const std::vector<float>& right) {
  double error = 0;
  double size = 0;
  for (std::size_t i = 0; i < right.size(); ++i) {
    error =
        std::isnan(found[i]) ? HUGE_VAL : std::max<double>(error, std::abs(found[i] - right[i]));
    size = std::max<double>(size, std::abs(right[i]));
  }
  return error / size;
}

void run_and_wait(Executor& executor) {
  executor.run();
  executor.read({0, 0, 0}, nullptr);
}

struct Trial {
  std::vector<float> gradients;
  double seconds = 0;
};

/// Random pictures, and the weights that it gives.
Arena feed(const Graph& graph, const Network& network, Executor& executor) {
  const Random random(1);
  std::vector<std::uint8_t> pixels(network.pixels.bytes);
  for (std::size_t i = 0; i < pixels.size(); ++i) pixels[i] = random.bits(i);
  std::array<RowInfo, rows> labels{};
  for (int row = 0; row < rows; ++row) labels.at(row).label = row % 10;
  const StepState state{0, 0.01F, 1.0F / rows, 0, rows, rows, 0};
  executor.write(network.pixels, pixels.data());
  executor.write(network.rows, labels.data());
  executor.write(network.state, &state);
  const Arena weights = initial_weights(graph, random);
  write_weights(network, weights, executor);
  return weights;
}

/// The logits, or for that goal how two steps change the weights.
std::vector<float> outcome_of(const Graph& graph, const BuildOptions& options, Backend& backend) {
  Network network = build_network(graph, options);
  const bool trains = options.goal == Goal::gradients;
  // As if in fp32: with a loss scale, the first steps could be skipped.
  if (trains) add_updates(network, graph, {}, Precision::fp32);
  Executor executor(make_plan(network.program, backend), backend);
  const Arena before = feed(graph, network, executor);
  const SolverState unscaled;
  executor.write(network.solver, &unscaled);
  executor.run_once();
  executor.run();
  executor.run();

  const View& view = trains ? network.weights : network.results;
  std::vector<float> values(view.count());
  executor.read(view, values.data());
  for (std::size_t i = 0; trains && i < values.size(); ++i) values[i] -= before[i];
  return values;
}

bool alike(std::span<const float> found, std::span<const float> right, double tolerance) {
  double error = 0;
  double size = 0;
  for (std::size_t i = 0; i < right.size(); ++i) {
    error += std::pow(found[i] - right[i], 2);
    size += std::pow(right[i], 2);
  }
  return error <= tolerance * tolerance * size;
}

Trial take_gradients(Backend& backend, double seconds) {
  const Graph graph({3, {32, 32}}, {parse_yaml(layers, "the doctor's network")});
  const Network network = build_network(
      graph, {.batch = rows, .normalization = {{128}, {64}}, .goal = Goal::gradients});
  Executor executor(make_plan(network.program, backend), backend);
  feed(graph, network, executor);

  run_and_wait(executor);
  const Stopwatch watch;
  int steps = 0;
  for (; watch.seconds() < seconds; ++steps) run_and_wait(executor);
  Trial trial{std::vector<float>(network.gradients.count()), watch.seconds() / std::max(steps, 1)};
  executor.read(network.gradients, trial.gradients.data());
  return trial;
}

}  // namespace

Probe probe_allreduce(Backend& backend, Index count, const World& world) {
  Program program;
  const View values = program.persistent(count * sizeof(float));
  program.instructions.push_back({Allreduce{values}, Lane::communication});
  Executor executor(make_plan(program, backend), backend);

  // Each place and each rank adds its own amount, and the sums stay exact in fp32.
  constexpr int period = 251;
  std::vector<float> own(count);
  std::vector<float> sums(count);
  std::array<float, period> totals{};
  const auto term = [](Index place, int rank) {
    return static_cast<float>(1 + (place + Index{7} * rank) % period);
  };
  for (int rank = 0; rank < world.size(); ++rank) {
    for (int place = 0; place < period; ++place) totals.at(place) += term(place, rank);
  }
  for (Index i = 0; i < count; ++i) {
    own[i] = term(i, world.rank());
    sums[i] = totals.at(i % period);
  }

  Probe probe{HUGE_VAL, 0};
  std::vector<float> found(count);
  for (int round = 0; round < 4; ++round) {
    executor.write(values, own.data());
    world.together([] {});
    const Stopwatch watch;
    run_and_wait(executor);
    probe.seconds = std::min(probe.seconds, watch.seconds());
    executor.read(values, found.data());
    probe.error = std::max(probe.error, error_of(found, sums));
  }
  return probe;
}

bool optimizations_hold(Backend& backend, const Optimizations& optimize, Precision precision) {
  const Graph graph({3, {17, 17}}, {parse_yaml(residual_layers, "the start-up check's network")});
  const auto outcome = [&](Goal goal, const Optimizations& chosen) {
    return outcome_of(graph,
                      {.batch = rows,
                       .normalization = {{128}, {64}},
                       .goal = goal,
                       .precision = precision,
                       .optimize = chosen},
                      backend);
  };
  // Rounding in other places sends a few ReLUs the other way.
  const double tolerance = precision == Precision::fp32 ? 0.02 : 0.3;
  if (!alike(outcome(Goal::logits, optimize), outcome(Goal::logits, Optimizations::none()),
             tolerance / 10)) {
    return false;
  }
  const std::vector<float> found = outcome(Goal::gradients, optimize);
  const std::vector<float> right = outcome(Goal::gradients, Optimizations::none());
  return std::ranges::all_of(graph.parameters(), [&](const Parameter& tensor) {
    return alike(std::span(found).subspan(tensor.offset, tensor.size()),
                 std::span(right).subspan(tensor.offset, tensor.size()), tolerance);
  });
}

Probe probe_device(Backend& backend) {
  const Trial trial = take_gradients(backend, 0.5);
  // On a thread of its own, since OpenMP keeps its number of threads by caller.
  const Trial reference =
      std::async(std::launch::async, [] { return take_gradients(*make_cpu_backend(1), 0); }).get();
  return {trial.seconds, error_of(trial.gradients, reference.gradients)};
}

}  // namespace lockstep
