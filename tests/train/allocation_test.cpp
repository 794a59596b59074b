// A program of its own, since it replaces operator new.
#include <gtest/gtest.h>

#include <atomic>
#include <cstdlib>
#include <new>

#include "data/dataset.h"
#include "runtime/cpu/cpu_backend.h"
#include "tests/support/fixtures.h"
#include "tests/support/sample_network.h"
#include "train/feed.h"

// NOLINTNEXTLINE(bugprone-reserved-identifier): the linker's marks around the program's own code.
extern "C" const char __executable_start, etext;

namespace {

std::atomic<int> own_allocations = 0;
std::atomic<int> large_allocations = 0;

}  // namespace

[[gnu::noinline]] void* operator new(std::size_t bytes) {
  const auto* caller = static_cast<const char*>(__builtin_return_address(0));
  if (caller >= &__executable_start && caller < &etext) ++own_allocations;
  if (bytes >= 4096) ++large_allocations;
  if (void* memory = std::malloc(bytes)) return memory;
  throw std::bad_alloc();
}

[[gnu::noinline]] void operator delete(void* memory) noexcept { std::free(memory); }
[[gnu::noinline]] void operator delete(void* memory, std::size_t /*bytes*/) noexcept {
  std::free(memory);
}

namespace lockstep::test {
namespace {

// oneDNN makes closures and argument tables for each call, all smaller than a page.
void expect_no_allocation(const char* layers) {
  const TemporaryFolder folder;
  write_patterns(folder / "set", 50, {3, {12, 10}}, 5);
  const Dataset dataset(folder / "set");
  const SampleNetwork sample({3, {12, 10}}, layers, {.batch = 16, .goal = Goal::gradients}, true);
  const auto backend = make_cpu_backend(2);
  Executor executor(make_plan(sample.network.program, *backend), *backend);
  executor.write(sample.network.weights, sample.weights.data());
  const Loader::Job job{dataset,
                        {{3, {12, 10}}, LabelRule{5, "fc"}},
                        {.samples = 50, .batch_size = 16, .shuffle = true},
                        1};
  Feed feed(*backend, executor, sample.network, job, {0, 40});
  Index samples = 0;
  const auto run_steps = [&](int count) {
    for (int i = 0; i < count; ++i) {
      feed.fetch();
      feed.submit(0.01);
      samples += std::ssize(feed.collect().scores());
    }
  };

  run_steps(8);
  ASSERT_GT(own_allocations.exchange(0), 0);
  large_allocations = 0;
  run_steps(32);
  const std::pair<int, int> counts{own_allocations, large_allocations};
  EXPECT_EQ(counts, std::pair(0, 0));
  EXPECT_EQ(samples, 500);
}

TEST(Step, AllocatesNothing) {
  expect_no_allocation(branching_layers);
  expect_no_allocation(normalized_layers);
}

}  // namespace
}  // namespace lockstep::test
