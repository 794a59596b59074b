#include <gtest/gtest.h>
#include <hwy/targets.h>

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
    for (const std::string& family : op_families()) {
      SCOPED_TRACE(family);
      expect_family_matches_reference(family, *backend);
    }
  });
}

TEST(Cpu, UpdatesGiveTheSameBitsOnEveryInstructionSet) {
  const OpCase test = op_cases("elementwise")[2];
  std::vector<std::vector<float>> first;
  for_each_instruction_set([&] {
    const auto backend = make_cpu_backend(1);
    Executor executor(make_plan(test.program, *backend), *backend);
    executor.run();
    std::vector<std::vector<float>> outputs;
    outputs.reserve(test.outputs.size());
    for (const auto& output : test.outputs) outputs.push_back(read_floats(executor, output.view));
    if (first.empty()) first = outputs;
    EXPECT_EQ(outputs, first);
  });
}

}  // namespace
}  // namespace lockstep::test
