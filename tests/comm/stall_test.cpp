#include "comm/stall.h"

#include <gtest/gtest.h>

namespace lockstep::test {
namespace {

std::vector<Watched> waiting_ranks() {
  const Vitals waiting{9, 7, Activity::computing, true};
  return {{"rank 0 on a", waiting}, {"rank 1 on a", waiting}, {"rank 2 on b", waiting}};
}

TEST(Stall, TheRankThatOthersWaitForIsBlamed) {
  std::vector<Watched> ranks = waiting_ranks();
  EXPECT_TRUE(blame(ranks, 60).starts_with("all ranks are held up alike"));
  ranks[1].vitals = {9, 7, Activity::reading, false};
  EXPECT_EQ(blame(ranks, 60), "rank 1 on a is still waiting for data after step 7");
  ranks[2].silence = 50;
  EXPECT_EQ(blame(ranks, 60), "rank 2 on b stopped answering after step 7");
}

TEST(Stall, SavingGetsLongerUnlessARankIsSilent) {
  std::vector<Watched> ranks = waiting_ranks();
  EXPECT_FALSE(stalled(ranks, 59, 60));
  EXPECT_TRUE(stalled(ranks, 60, 60));
  ranks[0].vitals.activity = Activity::saving;
  EXPECT_FALSE(stalled(ranks, 3000, 60));
  EXPECT_TRUE(stalled(ranks, 3600, 60));
  ranks[2].silence = 60;
  EXPECT_TRUE(stalled(ranks, 60, 60));
}

}  // namespace
}  // namespace lockstep::test
