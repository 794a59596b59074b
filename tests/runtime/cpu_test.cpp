#include <gtest/gtest.h>
#include <hwy/targets.h>
#include <omp.h>

#include <cmath>

#include "core/hash.h"
#include "layers/rewrites.h"
#include "runtime/cpu/cpu_backend.h"
#include "tests/support/fixtures.h"
#include "tests/support/op_cases.h"
#include "tests/support/parity.h"
#include "tests/support/sample_network.h"

namespace lockstep::test {
namespace {

/// Runs `work` on each instruction set that this machine has, as a cluster's other nodes would.
template <class Work>
void for_each_instruction_set(const Work& work) {
  const std::int64_t supported = hwy::SupportedTargets();
  for (const std::int64_t target : {HWY_AVX3, HWY_AVX2, HWY_STATIC_TARGET}) {
    if ((supported & target) == 0) continue;
    SCOPED_TRACE(hwy::TargetName(target));
    hwy::SetSupportedTargetsForTest(target);
    work();
  }
  hwy::SetSupportedTargetsForTest(0);
}

TEST(Cpu, EveryInstructionSetMatchesTheReference) {
  int threads = 0;
  for_each_instruction_set([&] {
    const auto backend = make_cpu_backend(threads++ % 2 == 0 ? 1 : 3);
    for (const std::string& family : op_families(true)) {
      SCOPED_TRACE(family);
      if (!family.ends_with("tf32")) expect_family_matches_reference(family, *backend);
    }
  });
}

TEST(Cpu, ManyThreadsShareAProductInEveryDirection) {
  const auto backend = make_cpu_backend(12);
  for (const char* family :
       {"matmul", "conv_forward", "conv_backward_data", "conv_backward_weights", "pooled_conv"}) {
    SCOPED_TRACE(family);
    expect_family_matches_reference(family, *backend);
  }
}

TEST(Cpu, NoWorkIsLeftUndoneWhereOpenMpWasToldToStartNoThreads) {
  omp_set_max_active_levels(0);  // As OMP_MAX_ACTIVE_LEVELS=0 does.
  expect_family_matches_reference("conv_backward_weights", *make_cpu_backend(2));
  expect_family_matches_reference("conv_forward", *make_cpu_backend(2));
}

TEST(Cpu, PackedWeightsGiveTheSameBits) {
  const auto backend = make_cpu_backend(2);
  for (const char* family : {"conv_forward", "conv_forward_bf16", "conv_forward_fp16"}) {
    int packed = 0;
    for (OpCase& test : op_cases(family)) {
      const auto output = [&] {
        Executor executor(make_plan(test.program, *backend), *backend);
        executor.run_once();
        executor.run();
        return read_floats(executor, test.outputs[0].view);
      };
      const std::vector<float> plain = output();
      pack_weights(test.program, *backend);
      packed += test.program.instructions.front().once ? 1 : 0;
      EXPECT_EQ(output(), plain) << family << ", " << test.name;
    }
    EXPECT_GE(packed, 10) << family;
  }
}

TEST(Cpu, EarlyUpdatesGiveTheSameBitsAsLateOnes) {
  const auto backend = make_cpu_backend(2);
  const auto weights_after = [&](bool early) {
    Optimizations optimize = Optimizations::for_cpu();
    optimize.early_update = early;
    const SampleNetwork sample(
        {3, {14, 12}},
        "[{type: conv, channels: 7, kernel: 3}, {type: max_pool, kernel: 2},"
        " {type: linear, units: 400}, {type: relu}, {type: linear, units: 200}]",
        {.batch = 4, .goal = Goal::gradients, .optimize = optimize}, true);
    const Network& network = sample.network;
    const std::vector<Instruction>& list = network.program.instructions;
    const auto first = [&]<class AnyOp>(const AnyOp& /*kind*/) {
      return std::ranges::find_if(
          list, [](const Instruction& any) { return std::holds_alternative<AnyOp>(any.op); });
    };
    EXPECT_EQ(count_ops<PooledConvWeights>(network), 1);
    EXPECT_EQ(first(Update{}) < first(PooledConvWeights{}), early);
    Executor executor(make_plan(network.program, *backend), *backend);
    executor.write(network.weights, sample.weights.data());
    for (int step = 0; step < 3; ++step) {
      executor.write(network.input, sample.input(step).data());
      executor.run();
    }
    return read_floats(executor, network.weights);
  };
  EXPECT_EQ(weights_after(true), weights_after(false));
}

TEST(Cpu, ARowsBitsDoNotDependOnTheZerosOfOtherRows) {
  constexpr Index m = 40, n = 200, k = 700;
  const auto backend = make_cpu_backend(2);
  const auto first_row = [&](float density) {
    std::vector<float> a = noise(m * k, Random(1));
    for (Index i = 0; i < m * k; ++i) a[i] = std::abs(a[i]) <= (i < k ? 0.5F : density) ? a[i] : 0;
    Program program;
    const View c = program.persistent(m * n * sizeof(float));
    program.instructions.push_back({MatMul{.m = m,
                                           .n = n,
                                           .k = k,
                                           .transpose_b = true,
                                           .a = program.constant(a),
                                           .b = program.constant(noise(n * k, Random(2))),
                                           .c = c}});
    Executor executor(make_plan(program, *backend), *backend);
    executor.run();
    return read_floats(executor, c.part({0, n}));
  };
  EXPECT_NE(first_row(1), std::vector<float>(n));
  EXPECT_EQ(first_row(1), first_row(0.1F));
}

TEST(Cpu, GradientsTakenFromPoolingAreThePlainOnes) {
  const auto backend = make_cpu_backend(2);
  for (const char* middle : {"{type: max_pool, kernel: 2}",
                             "{type: relu}, {type: max_pool, kernel: 3, stride: 2, padding: 1}",
                             "{type: max_pool, kernel: 2}, {type: relu}"}) {
    SCOPED_TRACE(middle);
    const std::string layers = std::string("[{type: conv, channels: 7, kernel: 3}, ") + middle +
                               ", {type: linear, units: 5}]";
    const auto gradients = [&](const Optimizations& optimize) {
      const SampleNetwork sample({3, {14, 12}}, layers,
                                 {.batch = 4, .goal = Goal::gradients, .optimize = optimize});
      const Network& network = sample.network;
      EXPECT_EQ(count_ops<PooledConvWeights>(network), optimize.pooled_stem ? 1 : 0);
      EXPECT_EQ(count_ops<PoolBackward>(network), optimize.pooled_stem ? 0 : 1);
      Executor executor(make_plan(network.program, *backend), *backend);
      executor.write(network.weights, sample.weights.data());
      executor.write(network.input, sample.input(0).data());
      executor.run();
      return read_floats(executor, network.gradients);
    };
    const std::vector<float> plain = gradients(Optimizations::none());
    expect_close(gradients(Optimizations::for_cpu()),
                 std::vector<double>(plain.begin(), plain.end()));
  }
}

TEST(Cpu, UpdatesGiveTheSameBitsOnEveryInstructionSet) {
  for (const OpCase& test : op_cases("solver")) {
    std::vector<std::uint64_t> hashes;
    for_each_instruction_set([&] {
      const auto backend = make_cpu_backend(1 + static_cast<int>(hashes.size()));
      Executor executor(make_plan(test.program, *backend), *backend);
      executor.run();
      hashes.push_back(0);
      for (const auto& output : test.outputs) {
        if (output.holds == OpCase::Holds::floats)
          hashes.back() = hash_of(read_floats(executor, output.view), hashes.back());
      }
    });
    EXPECT_EQ(hashes, std::vector(hashes.size(), hashes[0])) << test.name;
  }
}

}  // namespace
}  // namespace lockstep::test
