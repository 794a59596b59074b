#include <gmock/gmock.h>

#include <numeric>
#include <set>

#include "core/yaml.h"
#include "data/dataset.h"
#include "data/dataset_writer.h"
#include "data/pictures/color.h"
#include "data/sample_maker.h"
#include "tests/support/fixtures.h"

namespace lockstep::test {
namespace {

using Bytes = std::vector<std::uint8_t>;

/// Two grey 6x6 pictures: one that counts up from 1, and one that is 200 all over.
class Augmenting : public testing::Test {
 protected:
  Augmenting() {
    DatasetWriter writer(folder / "set", {});
    Bytes counting(36);
    std::ranges::iota(counting, 1);
    for (int label = 0; const Bytes& pixels : {counting, Bytes(36, 200)}) {
      writer.add({{1, {6, 6}}, DataType::uint8, std::as_bytes(std::span(pixels)), label++});
    }
    writer.finish();
  }

  /// The first picture in each of many epochs.
  std::vector<std::pair<Bytes, RowInfo>> variants(const std::string& keys, int side = 6) const {
    Preparation preparation{{1, {side, side}}, LabelRule{2, "fc"}, {{6}}, {}, {77}};
    read_fields(preparation.augmentation.fields(), parse_yaml(keys, "keys"), "augment");
    const Dataset dataset(folder / "set");
    SampleMaker maker(dataset, preparation);
    std::vector<std::pair<Bytes, RowInfo>> all(600, {Bytes(preparation.input.size()), {}});
    for (Index epoch = 0; auto& [pixels, info] : all) {
      info = maker.make(0, 1, epoch++, std::as_writable_bytes(std::span(pixels)));
    }
    return all;
  }

  TemporaryFolder folder;
};

TEST_F(Augmenting, CropsTakeEveryOffsetAndSayWhereTheyLie) {
  for (const bool reflects : {false, true}) {
    std::set<Bytes> seen;
    const std::string keys =
        fmt::format("{{flip: true, random_crop: {{padding: 1, padding_mode: {}}}}}",
                    reflects ? "reflect" : "constant");
    for (const auto& [pixels, info] : variants(keys, 4)) {
      seen.insert(pixels);
      const Placement& at = info.placement;
      for (int i = 0; i < 16; ++i) {
        const int row = i / 4;
        const auto y = static_cast<int>(std::floor(6 * (at.top + at.height * (row + 0.5) / 4)));
        const auto x = static_cast<int>(std::floor(6 * (at.left + at.width * (i % 4 + 0.5) / 4)));
        const auto folded = [](int place) { return place == 6 ? 4 : std::abs(place); };
        const bool shown = reflects || (y == folded(y) && x == folded(x));
        ASSERT_EQ(pixels[i], shown ? 1 + 6 * folded(y) + folded(x) : 0);
      }
    }
    EXPECT_EQ(seen.size(), 2 * 5 * 5);
  }
}

TEST_F(Augmenting, ErasingLeavesTheMeanInABoxOfTheAskedSize) {
  int erased = 0;
  for (const auto& variant :
       variants("random_erasing: {p: 0.25, scale: [0.25, 0.25], ratio: [1, 1]}")) {
    const auto count = std::ranges::count(variant.first, 77);
    EXPECT_TRUE(count == 0 || count == 9);
    erased += count > 0 ? 1 : 0;
  }
  EXPECT_NEAR(erased, 150, 35);
}

TEST_F(Augmenting, TargetsAreMixedAsThePixelsAre) {
  for (const auto& [pixels, info] : variants("mixup: 1")) {
    EXPECT_EQ(std::pair(info.label, info.mixed_label), std::pair(0, 1));
    for (int i = 0; i < 36; ++i)
      ASSERT_NEAR(pixels[i], (i + 1.0) * (1 - info.mixed_share) + 200 * info.mixed_share, 0.501);
  }
  int pasted = 0;
  for (const auto& [pixels, info] : variants("{cutmix: 1, mix_probability: 0.5}")) {
    EXPECT_FLOAT_EQ(info.mixed_share, static_cast<float>(std::ranges::count(pixels, 200)) / 36);
    pasted += info.mixed_share > 0 ? 1 : 0;
  }
  EXPECT_TRUE(pasted > 200 && pasted < 330) << pasted;
}

TEST_F(Augmenting, JitterSpansItsRange) {
  std::set<int> brightest;
  for (const auto& variant : variants("color_jitter: {brightness: 0.25}"))
    brightest.insert(variant.first.back());
  EXPECT_EQ(std::pair(*brightest.begin(), *brightest.rbegin()), std::pair(27, 45));
}

TEST(Color, AdjustmentsAreTorchvisions) {
  // From torchvision 0.28's functional.adjust_*, on floats, rounded.
  const auto adjusted = [](void (ColorPlanes::*adjust)(float) const, float amount) {
    Bytes planes{200, 10, 90, 128, 30, 220, 60, 128, 50, 140, 250, 128};
    (ColorPlanes{planes.data(), &planes[4], &planes[8], 4}.*adjust)(amount);
    return planes;
  };
  EXPECT_EQ(adjusted(&ColorPlanes::adjust_brightness, 1.3F),
            (Bytes{255, 13, 117, 166, 39, 255, 78, 166, 65, 182, 255, 166}));
  EXPECT_EQ(adjusted(&ColorPlanes::adjust_contrast, 0.6F),
            (Bytes{165, 51, 99, 122, 63, 177, 81, 122, 75, 129, 195, 122}));
  EXPECT_EQ(adjusted(&ColorPlanes::adjust_saturation, 1.7F),
            (Bytes{255, 0, 90, 128, 0, 255, 39, 128, 27, 134, 255, 128}));
  EXPECT_EQ(adjusted(&ColorPlanes::turn_hue, 0.13F),
            (Bytes{200, 10, 238, 128, 143, 136, 60, 128, 30, 220, 250, 128}));
  EXPECT_EQ(adjusted(&ColorPlanes::turn_hue, -0.42F),
            (Bytes{30, 220, 129, 128, 138, 31, 250, 128, 200, 10, 60, 128}));
}

}  // namespace
}  // namespace lockstep::test
