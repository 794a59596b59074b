#include <gtest/gtest.h>
#include <hwy/targets.h>

#include "core/hash.h"
#include "runtime/cpu/cpu_backend.h"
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
