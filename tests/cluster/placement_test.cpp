#include <gmock/gmock.h>

#include "cluster/cores.h"
#include "cluster/gpus.h"
#include "tests/support/fixtures.h"

namespace lockstep::test {
namespace {

using testing::HasSubstr;

TEST(Cores, RanksNeverOversubscribe) {
  const CoreSet all{0, 1, 2, 3, 4, 5, 6, 7};
  EXPECT_EQ(core_share({all}, 0, 8), 8);
  EXPECT_EQ(core_share({all, all, all}, 1, 8), 2);
  EXPECT_EQ(core_share({{0}, {1}}, 1, 8), 1);
  EXPECT_EQ(core_share({{0, 1, 2, 3}, {4, 5, 6, 7}, {0, 1, 2, 3}}, 1, 8), 4);
  EXPECT_EQ(core_share({{0}, {0}, {0}}, 2, 1), 1);
  EXPECT_EQ(core_share({all, all}, 0, 4), 2) << "a container's quota of four cores";
}

TEST(Cores, StarvationComesWithItsCure) {
  EXPECT_EQ(starvation({{0}, {1}}, 16),
            "the launcher bound 2 ranks to 2 of this node's 16 cores; to use the rest, add "
            "--bind-to none to mpirun, or --cpus-per-task=8 to srun");
  EXPECT_EQ(starvation({{0}, {1}}, 2), std::nullopt);
  EXPECT_EQ(starvation({{0, 1, 2}, {3, 4, 5}}, 8), std::nullopt);
}

TEST(Cores, EachRankTakesItsPartOfThoseNearItsGpu) {
  const CoreSet all{0, 1, 2, 3, 4, 5, 6, 7, 8, 9};
  const CoreSet left = nearest_cores(all, {0, 1, 2, 3, 4});
  const CoreSet right = nearest_cores(all, {5, 6, 7, 8, 9, 10});
  std::vector<std::string> parts(3);
  for (int rank = 0; rank < 3; ++rank) {
    parts[rank] = describe_cores(own_cores({right, left, right}, rank));
  }
  EXPECT_THAT(parts, testing::ElementsAre("5-7", "0-4", "8-9"));
  EXPECT_EQ(describe_cores(nearest_cores({0, 2, 3}, right)), "0,2-3") << "the launcher's choice";
  EXPECT_EQ(own_cores({{0, 1}, {0, 1}, {0, 1}}, 2), CoreSet({0, 1}));
}

TEST(Gpus, BothVisibilityStylesWork) {
  EXPECT_EQ(choose_gpu(8, 5), 5);
  EXPECT_EQ(choose_gpu(1, 5), 0);
  EXPECT_NO_THROW(refuse_shared_gpus({"a", "b"}));
  EXPECT_THAT(input_error([] { refuse_shared_gpus({"a", "b", "a", "b"}); }),
              HasSubstr("ranks 0 and 2 would share GPU a"));
}

}  // namespace
}  // namespace lockstep::test
