#include "data/sampler.h"

#include <gmock/gmock.h>

#include <numeric>

namespace lockstep {
namespace {

/// The samples of an epoch's steps, rank after rank.
std::vector<Index> epoch_order(Sampler sampler, Index epoch) {
  std::vector<Index> order;
  const Index passes = sampler.steps_per_epoch() * sampler.passes();
  EXPECT_TRUE(sampler.most_rows == 0 || sampler.capacity() <= sampler.most_rows);
  for (Index i = 0; i < passes; ++i) {
    for (sampler.rank = 0; sampler.rank < sampler.ranks; ++sampler.rank) {
      const Shard shard = sampler.shard(epoch * passes + i);
      EXPECT_LE(shard.rows, sampler.capacity());
      EXPECT_EQ(shard.offset + shard.first_row, std::ssize(order));
      for (int row = 0; row < shard.rows; ++row) order.push_back(sampler.sample(shard, row));
    }
  }
  return order;
}

TEST(Sampler, EveryRankCountCoversAnEpochOnceInOneOrder) {
  for (std::uint32_t trial = 0; trial < 100; ++trial) {
    const Random random(trial);
    Sampler sampler{.samples = 1 + random.bits(0) % (trial < 30 ? 6 : 1100),
                    .batch_size = static_cast<int>(1 + random.bits(1) % 70),
                    .shuffle = true,
                    .random = random};
    const std::vector<Index> alone = epoch_order(sampler, 3);
    sampler.ranks = static_cast<int>(2 + random.bits(2) % 8);
    sampler.most_rows = static_cast<int>(random.bits(3) % 5);
    std::vector<Index> shared = epoch_order(sampler, 3);
    EXPECT_EQ(shared, alone);

    std::ranges::sort(shared);
    sampler.shuffle = false;
    std::vector<Index> all(sampler.samples);
    std::ranges::iota(all, 0);
    EXPECT_EQ(shared, all);
    EXPECT_EQ(epoch_order(sampler, 3), all);
  }
}

TEST(Sampler, DropLastSkipsTheShortBatch) {
  EXPECT_EQ(epoch_order({.samples = 10, .batch_size = 4, .drop_last = true}, 1).size(), 8);
}

TEST(Sampler, EveryOrderIsAboutAsLikely) {
  std::map<std::vector<Index>, int> seen;
  for (int epoch = 0; epoch < 12'000; ++epoch) {
    ++seen[epoch_order({.samples = 4, .batch_size = 4, .shuffle = true}, epoch)];
  }
  EXPECT_EQ(seen.size(), 24);
  for (const auto& order : seen) EXPECT_NEAR(order.second, 500, 90);
}

TEST(Sampler, MixesADatasetThatIsSortedByClass) {
  const std::vector<Index> order =
      epoch_order({.samples = 60'000, .batch_size = 64, .shuffle = true}, 0);
  // The first class's count in a batch of 100 is binomial, with a variance of 25.
  double squares = 0;
  for (auto batch = order.begin(); batch != order.end(); batch += 100) {
    const auto surplus = std::count_if(batch, batch + 100, [](Index i) { return i < 30'000; }) - 50;
    squares += static_cast<double>(surplus * surplus);
  }
  EXPECT_NEAR(squares / 600, 25, 5);
}

}  // namespace
}  // namespace lockstep
