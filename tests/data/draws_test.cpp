#include "data/draws.h"

#include <gtest/gtest.h>

namespace lockstep {
namespace {

TEST(Draws, BetaHasItsMeanAndVariance) {
  for (const double alpha : {0.01, 0.2, 1.0, 8.0}) {
    constexpr int count = 20'000;
    double sum = 0;
    double squares = 0;
    for (int i = 0; i < count; ++i) {
      const double apart = Draws(Random(i)).beta(alpha) - 0.5;
      sum += apart;
      squares += apart * apart;
    }
    const double variance = 1 / (8 * alpha + 4);
    EXPECT_NEAR(sum / count, 0, 0.012) << alpha;
    EXPECT_NEAR(squares / count, variance, 0.04 * variance) << alpha;
  }
}

TEST(Draws, CropsStayInsideAndKeepTheirRule) {
  const RandomBox rule{true, {0.08, 1}, {0.75, 4.0 / 3}};
  for (int seed = 0; seed < 2000; ++seed) {
    Draws draws{Random(seed)};
    const Extent picture{static_cast<int>(1 + draws.up_to(seed % 2 == 0 ? 600 : 5)),
                         static_cast<int>(1 + draws.up_to(600))};
    const Box box = draws.crop_box(rule, picture);
    ASSERT_TRUE(box.rows.begin >= 0 && box.rows.size() > 0 && box.rows.end <= picture.height);
    ASSERT_TRUE(box.columns.begin >= 0 && box.columns.size() > 0 &&
                box.columns.end <= picture.width);
    const auto [height, width] = box.extent();
    ASSERT_TRUE((width + 1.0) / (height - 0.5) >= 0.75 && (width - 1.0) / (height + 0.5) <= 4.0 / 3)
        << seed;
  }
}

}  // namespace
}  // namespace lockstep
