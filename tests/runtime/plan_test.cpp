#include <gmock/gmock.h>

#include "runtime/plan/buckets.h"
#include "runtime/plan/memory.h"

namespace lockstep {
namespace {

TEST(MemoryPlan, AChainNeedsOnlyTwoBuffers) {
  Program program;
  View x = program.persistent(1024);
  for (int i = 0; i < 10; ++i) {
    const View y = program.transient(1024);
    program.instructions.push_back({Activate{{}, std::exchange(x, y), y}});
  }
  const MemoryPlan plan = plan_memory(program, std::vector<std::size_t>(10));
  EXPECT_EQ(plan.arena_bytes, 2048);
  EXPECT_EQ(plan.persistent_bytes, 1024);

  const auto arena_with = [&](std::size_t unshared_bytes) {
    return plan_memory(program, std::vector<std::size_t>(10), unshared_bytes).arena_bytes;
  };
  EXPECT_EQ(arena_with(11'264), 10'240) << "all fit, so none shares";
  EXPECT_EQ(arena_with(11'263), 2048);
}

TEST(MemoryPlan, LiveBuffersNeverOverlap) {
  for (int seed = 0; seed < 50; ++seed) {
    const Random random(seed);
    std::uint32_t draws = 0;
    const auto below = [&](std::size_t limit) { return random.bits(draws++) % limit; };
    // Op i writes buffer i + 1, so that buffer lives from i to its last reader.
    Program program;
    std::vector<View> views{program.persistent(4)};
    std::vector<std::size_t> last_use{0};
    std::vector<std::size_t> workspaces;
    for (std::size_t i = 0; i < 30; ++i) {
      const std::size_t a = below(views.size());
      const std::size_t b = views.size() - 1;
      views.push_back(program.transient(1 + below(5000)));
      last_use.push_back(i);
      last_use[a] = last_use[b] = i;
      program.instructions.push_back({Add{views[a], views[b], views.back()}});
      workspaces.push_back(below(2) * below(3000));
    }
    const MemoryPlan plan = plan_memory(program, workspaces);

    for (std::size_t i = 0; i < 30; ++i) {
      std::vector<std::pair<std::size_t, std::size_t>> live;
      if (workspaces[i] > 0) live.emplace_back(plan.workspace_offsets[i], workspaces[i]);
      for (std::size_t buffer = 1; buffer <= i + 1; ++buffer) {
        if (last_use[buffer] >= i)
          live.emplace_back(plan.buffer_offsets[buffer], views[buffer].bytes);
      }
      std::ranges::sort(live);
      std::size_t end = 0;
      for (const auto& [offset, bytes] : live) {
        ASSERT_GE(offset, end) << "seed " << seed;
        ASSERT_EQ(offset % alignment, 0);
        end = offset + bytes;
      }
      ASSERT_LE(end, plan.arena_bytes);
    }
  }
}

std::vector<Index> bucket_ends(const std::vector<Index>& layer_ends) {
  std::vector<Index> ends;
  for (const Range& bucket : plan_buckets(layer_ends)) {
    EXPECT_EQ(bucket.begin, ends.empty() ? 0 : ends.back());
    ends.push_back(bucket.end);
  }
  return ends;
}

TEST(Buckets, CoverTheArenaAndGroupSmallLayers) {
  using testing::ElementsAre;
  EXPECT_THAT(bucket_ends({}), ElementsAre());
  EXPECT_THAT(bucket_ends({8'000'000, 8'600'000, 8'800'000, 8'810'000}),
              ElementsAre(8'000'000, 8'600'000, 8'800'000, 8'810'000));
  EXPECT_THAT(bucket_ends({64, 128, 192}), ElementsAre(192));
  EXPECT_THAT(bucket_ends({5'000, 405'000, 430'000, 431'000}), ElementsAre(405'000, 431'000));
  EXPECT_THAT(bucket_ends({4'000'000, 7'000'000, 14'000'000, 900'000'000}),
              ElementsAre(7'000'000, 14'000'000, 900'000'000));
}

}  // namespace
}  // namespace lockstep
