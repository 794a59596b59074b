#include <gtest/gtest.h>

#include <cstring>

#include "runtime/pipeline.h"
#include "runtime/tuner.h"
#include "tests/device/device.h"
#include "tests/support/op_cases.h"
#include "tests/support/parity.h"
#include "tests/support/sample_network.h"
#include "train/probes.h"

namespace lockstep::test {
namespace {

/// As if a second rank had the same gradients.
class Doubling final : public Collective {
 public:
  struct Sum final : Reduction {
    explicit Sum(const Summands& memory) : values(memory) {}
    void start() override {}
    void progress() override {}
    void wait() override {
      for (Index i = 0; i < values.count; ++i) {
        if (values.type == DataType::float64) {
          static_cast<double*>(values.data)[i] *= 2;
        } else {
          static_cast<float*>(values.data)[i] *= 2;
        }
      }
    }
    Summands values;
  };

  std::unique_ptr<Reduction> plan_sum(const Summands& values) override {
    return std::make_unique<Sum>(values);
  }
};

SampleNetwork trainable(bool reduce) {
  return {{3, {12, 10}},
          branching_layers,
          {.batch = 6, .goal = Goal::gradients, .reduce = reduce},
          true};
}

constexpr int steps = 5;

std::vector<float> train(const SampleNetwork& sample, Backend& backend, bool captured) {
  Executor executor(make_plan(sample.network.program, backend), backend);
  write_weights(sample.network, sample.weights, executor);
  for (int step = 0; step < steps; ++step) {
    executor.write(sample.network.input, sample.input(step).data());
    captured ? executor.run(sample.last_pass(step))
             : executor.run_uncaptured(sample.last_pass(step));
  }
  return read_floats(executor, sample.network.weights);
}

class Ops : public testing::TestWithParam<std::string> {};

TEST_P(Ops, MatchTheReference) { expect_family_matches_reference(GetParam(), *open_backend()); }

INSTANTIATE_TEST_SUITE_P(All, Ops, testing::ValuesIn(op_families()),
                         [](const auto& test) { return test.param; });

TEST(Gradients, MatchFiniteDifferences) {
  expect_gradients_match_finite_differences(*open_backend());
}

TEST(Replay, GivesTheBitsOfPlainLaunches) {
  const auto backend = open_backend();
  const SampleNetwork sample = trainable(false);
  const std::vector<float> replayed = train(sample, *backend, true);
  EXPECT_NE(replayed, sample.weights);
  EXPECT_EQ(replayed, train(sample, *backend, false));
}

TEST(Replay, AccumulatesAndSynchronizesAsPlainLaunchesDo) {
  Doubling doubling;
  const auto backend = open_backend(&doubling);
  for (const Precision precision : {Precision::fp32, Precision::bf16, Precision::fp16}) {
    const SampleNetwork sample({3, {12, 10}}, normalized_layers,
                               {.batch = 6,
                                .goal = Goal::gradients,
                                .precision = precision,
                                .reduce = true,
                                .accumulate = true,
                                .optimize = Optimizations::for_gpu()},
                               true);
    const std::vector<float> replayed = train(sample, *backend, true);
    EXPECT_NE(replayed, sample.weights);
    EXPECT_EQ(replayed, train(sample, *backend, false));
  }
}

TEST(Replay, ReducesEachBucketBeforeItsUpdate) {
  Doubling doubling;
  const auto backend = open_backend(&doubling);
  const SampleNetwork sample = trainable(true);
  ASSERT_GT(sample.network.buckets.size(), 1);
  const std::vector<float> replayed = train(sample, *backend, true);
  EXPECT_EQ(replayed, train(sample, *backend, false));

  // The same program with each reduction as an ordinary op on the compute lane.
  SampleNetwork serial = trainable(true);
  for (Instruction& instruction : serial.network.program.instructions) {
    if (const auto* reduce = std::get_if<Allreduce>(&instruction.op)) {
      instruction = {Add{reduce->values, reduce->values, reduce->values}};
    }
  }
  EXPECT_EQ(replayed, train(serial, *backend, false));
}

void expect_pipeline_as_plain_launches(int group) {
  const auto backend = open_backend();
  const SampleNetwork sample = trainable(false);
  const Network& network = sample.network;
  Executor executor(make_plan(network.program, *backend), *backend);
  executor.write(network.weights, sample.weights.data());
  std::vector<Memory> inputs;
  for (int step = 0; step < steps; ++step) {
    inputs.push_back(backend->allocate_host(network.input.bytes));
    std::memcpy(inputs.back().get(), sample.input(step).data(), network.input.bytes);
  }
  Pipeline pipeline(*backend, executor, network.input, network.output, group);
  for (const Memory& input : inputs) {
    if (pipeline.in_flight() == Pipeline::depth * group) pipeline.collect();
    pipeline.submit(input.get());
  }
  while (pipeline.in_flight() > 0) pipeline.collect();
  EXPECT_EQ(read_floats(executor, network.weights), train(sample, *backend, false));
}

TEST(Replay, TakesItsInputThroughThePipeline) { expect_pipeline_as_plain_launches(1); }

TEST(Replay, TakesSeveralStepsPerLaunch) { expect_pipeline_as_plain_launches(2); }

TEST(Optimizations, GiveWhatThePlainPathDoes) {
  const auto backend = open_backend();
  for (const Precision precision : {Precision::fp32, Precision::bf16, Precision::fp16}) {
    EXPECT_TRUE(optimizations_hold(*backend, Optimizations::for_gpu(), precision));
  }
}

TEST(Optimizations, TunedChoicesRepeatTheirBits) {
  const auto backend = open_backend();
  Optimizations optimize = Optimizations::for_gpu();
  optimize.conv_moments = true;
  for (const char* layers : {branching_layers, residual_layers}) {
    const SampleNetwork sample(
        {3, {12, 10}}, layers,
        {.batch = 6, .goal = Goal::gradients, .precision = Precision::fp16, .optimize = optimize});
    const auto gradients = [&](Tuner* tuner) {
      Executor executor(make_plan(sample.network.program, *backend, tuner), *backend);
      write_weights(sample.network, sample.weights, executor);
      executor.write(sample.network.input, sample.input(0).data());
      const SolverState scaled{.loss_scale = 64};
      executor.write(sample.network.solver, &scaled);
      executor.run();
      return read_floats(executor, sample.network.gradients);
    };
    Tuner timing(*backend, optimize, {});
    const std::vector<float> first = gradients(&timing);
    EXPECT_EQ(timing.used().empty(), !on_gpu());
    Tuner repeating(*backend, optimize, timing.used(), false);
    EXPECT_EQ(gradients(&repeating), first);
  }
}

}  // namespace
}  // namespace lockstep::test
