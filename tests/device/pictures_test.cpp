#include <gtest/gtest.h>

#include "core/yaml.h"
#include "data/dataset.h"
#include "data/shelf.h"
#include "runtime/executor.h"
#include "tests/device/device.h"
#include "tests/support/fixtures.h"

namespace lockstep::test {
namespace {

constexpr int samples = 12;

std::vector<std::uint8_t> cut_on_device(const Preparation& preparation,
                                        const std::vector<PictureCut>& cuts,
                                        const std::vector<std::byte>& pictures) {
  Program program;
  const CutPictures op{
      preparation.input,
      preparation.framing.interpolation,
      preparation.augmentation.padding_mode == Augmentation::Padding::reflect,
      program.constant(cuts),
      program.constant(pictures),
      program.add({cuts.size() * preparation.input.size(), true}, DataType::uint8)};
  program.instructions.push_back({op});
  const auto backend = open_backend();
  Executor executor(make_plan(program, *backend), *backend);
  executor.run();
  std::vector<std::uint8_t> pixels(op.pixels.bytes);
  executor.read(op.pixels, pixels.data());
  return pixels;
}

void expect_as_the_loader(const Dataset& dataset, const Preparation& preparation) {
  const std::size_t size = preparation.input.size();
  const Shelf shelf = measure_shelf(dataset, preparation, 1 << 20).value_or(Shelf());
  ASSERT_EQ(shelf.pictures.size(), samples);
  std::vector<std::byte> whole;
  fill_shelf(dataset, [&](std::size_t, auto bytes) { whole.assign(bytes.begin(), bytes.end()); });

  // The last row is padding.
  std::vector<std::byte> expected((samples + 1) * size);
  std::vector<std::byte> staged(2 * size * samples);
  std::vector<PictureCut> shelf_cuts(samples + 1);
  std::vector<PictureCut> staged_cuts(samples + 1);
  SampleMaker maker(dataset, preparation);
  for (int i = 0; i < samples; ++i) {
    const RowInfo row = maker.make(i, -1, 3, std::span(expected).subspan(i * size, size));
    for (const RowInfo& same :
         {maker.describe(i, 3, shelf.pictures[i], shelf_cuts[i]),
          maker.stage(i, 3, std::span(staged).subspan(2 * size * i, 2 * size), staged_cuts[i])}) {
      EXPECT_EQ(hash_of(std::span(&same, 1)), hash_of(std::span(&row, 1)));
    }
    staged_cuts[i].offset = static_cast<Index>(2 * size * i);
  }
  for (const auto& found : {cut_on_device(preparation, shelf_cuts, whole),
                            cut_on_device(preparation, staged_cuts, staged)}) {
    std::size_t off = 0;
    for (std::size_t i = 0; i < found.size(); ++i) {
      // The two add up in another order, so a half may round either way.
      ASSERT_NEAR(found[i], static_cast<int>(expected[i]), 1) << "at " << i;
      off += found[i] != static_cast<int>(expected[i]) ? 1 : 0;
    }
    EXPECT_LT(off, found.size() / 20);
  }
}

TEST(Pictures, TheDeviceCutsAsTheLoaderDoes) {
  const TemporaryFolder folder;
  write_patterns(folder / "set", samples, {3, {37, 45}}, 5);
  const Dataset dataset(folder / "set");
  for (const auto& [framing, augmentation] : std::vector<std::pair<const char*, const char*>>{
           {"{resize: 23}", "{flip: true}"},
           {"{resize: [61, 70], interpolation: bicubic, channel_order: bgr}",
            "{random_crop: true}"},
           {"{resize: 37}", "{random_crop: {padding: 19}, flip: true}"},
           {"{resize: 25}", "{random_crop: {padding: 6, padding_mode: reflect}}"},
           {"{resize: 37}", "{random_resized_crop: true, flip: true}"},
           {"{resize: 37, interpolation: bicubic}", "{random_resized_crop: true}"}}) {
    SCOPED_TRACE(fmt::format("{} {}", framing, augmentation));
    Preparation preparation{{3, {20, 23}}, LabelRule{5, "fc"}};
    read_fields(preparation.framing.fields(), parse_yaml(framing, "data"), "data");
    read_fields(preparation.augmentation.fields(), parse_yaml(augmentation, "augment"), "augment");
    expect_as_the_loader(dataset, preparation);
  }
}

}  // namespace
}  // namespace lockstep::test
