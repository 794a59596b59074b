#include "data/dataset.h"

#include <fcntl.h>
#include <gmock/gmock.h>

#include <fstream>

#include "data/dataset_writer.h"
#include "data/loader.h"
#include "tests/support/fixtures.h"

namespace lockstep::test {
namespace {

using testing::HasSubstr;
namespace fs = std::filesystem;

/// A hash of every record's pixels.
std::uint64_t read_all(const Path& path) {
  const Dataset dataset(path);
  const auto reader = dataset.reader();
  std::uint64_t hash = dataset.size();
  for (Index i = 0; i < dataset.size(); ++i) hash = hash_of(reader->read(i).pixels, hash);
  return hash;
}

TEST(Dataset, GrowsItsMapAndCannotPassForWholeUntilItIs) {
  const TemporaryFolder folder;
  std::vector<std::byte> pixels(10'000);
  DatasetWriter writer(folder / "set", {{"a", "b"}});
  for (int i = 0; i < 3000; ++i) writer.add({{1, {100, 100}}, DataType::uint8, pixels, i % 7});
  EXPECT_FALSE(fs::exists(folder / "set"));
  EXPECT_THAT(input_error([&] { read_all(folder / "set.partial"); }), HasSubstr("unfinished"));
  EXPECT_THAT(input_error([&] { DatasetWriter(folder / "set", {}); }),
              HasSubstr("another process"));

  writer.finish();
  const Dataset dataset(folder / "set");
  EXPECT_EQ(dataset.size(), 3000);
  EXPECT_EQ(dataset.info().largest_label, 6);
  EXPECT_THAT(dataset.info().class_names, testing::ElementsAre("a", "b"));
  EXPECT_THAT(input_error([&] { DatasetWriter(folder / "set/", {}); }),
              HasSubstr("already exists"));
}

TEST(Dataset, DamageGivesAnErrorAndNeverACrashOrWrongPixels) {
  const TemporaryFolder folder;
  // Records within a page, and records on overflow pages.
  for (const int side : {10, 70}) {
    const Path path = folder / std::to_string(side);
    write_patterns(path, side == 10 ? 400 : 20, {1, {side, side}}, 5);
    const std::uint64_t expected = read_all(path);
    const std::string sound = read_file(path / "data.mdb");
    int refused = 0;
    for (int trial = 0; trial < 600; ++trial) {
      const Random random(trial);
      std::string file = sound;
      const std::size_t page = random.bits(0) % (file.size() / 4096) * 4096;
      if (trial % 6 == 0) {
        file.resize(page + (trial % 12 == 0 ? 0 : random.bits(1) % 4096));
      } else {
        // Most of LMDB's own structure lies at the start of a page.
        const std::size_t start = page + random.bits(1) % (trial % 2 == 0 ? 4088 : 160);
        for (int i = 0; i <= trial % 8; ++i)
          file[start + i] = static_cast<char>(random.bits(2 + i));
      }
      const Path copy = folder / "copy.mdb";
      write_all(open_for_writing(copy, O_TRUNC), copy, file);
      try {
        EXPECT_EQ(read_all(copy), expected) << "trial " << trial;
      } catch (const InputError& error) {
        EXPECT_THAT(error.what(), testing::StartsWith(copy.string()));
        ++refused;
      }
    }
    EXPECT_GT(refused, 300);
  }
}

TEST(Dataset, AFileThatShrinksWhileOpenGivesAnError) {
  const TemporaryFolder folder;
  write_patterns(folder / "set", 400, {1, {10, 10}}, 5);
  const Dataset dataset(folder / "set");
  fs::resize_file(folder / "set/data.mdb", 8192);
  EXPECT_THAT(input_error([&] { dataset.reader()->read(300); }), HasSubstr("no longer be read"));
}

TEST(Dataset, ALargeOneIsReadWithoutKeepingItsPages) {
  const TemporaryFolder folder;
  write_patterns(folder / "small", 3, {500}, 5);
  write_patterns(folder / "large", 200'000, {500}, 5);
  const auto resident_bytes = [] {
    Index pages = 0;
    std::ifstream("/proc/self/statm") >> pages >> pages;
    return pages * 4096;
  };
  const Index before = resident_bytes();
  const Dataset large(folder / "large");
  const auto reader = large.reader();
  for (Index i = 0; i < large.size(); ++i) ASSERT_EQ(reader->read(i).label, i % 5);
  EXPECT_LT(resident_bytes() - before, 16 << 20);
  EXPECT_EQ(reader->read(2).checksum(), Dataset(folder / "small").reader()->read(2).checksum());
  for (const Index i : {7, 7, 150'000, 3}) EXPECT_EQ(large.key(i), fmt::format("{:08}", i));
}

TEST(Loader, FillsTheSameBatchesWithAnyNumberOfWorkers) {
  const TemporaryFolder folder;
  write_patterns(folder / "set", 23, {4}, 23);
  const Dataset dataset(folder / "set");
  const Sampler sampler{.samples = 23, .batch_size = 10, .rank = 1, .ranks = 2, .shuffle = true};
  for (const int workers : {0, 1, 3, 8}) {
    std::array<std::array<RowInfo, 5>, 3> labels{};
    std::array<std::array<std::byte, 20>, 3> pixels{};
    const Loader::Job job{dataset, {{4}, LabelRule{23, "fc"}}, sampler, workers};
    Loader loader(job, {4, 40},
                  {{labels[0], pixels[0]}, {labels[1], pixels[1]}, {labels[2], pixels[2]}});
    const auto reader = dataset.reader();
    for (Index step = 4; step < 40; ++step) {
      loader.wait(step);
      const Shard shard = sampler.shard(step);
      for (int row = 0; row < 5; ++row) {
        const std::array<std::byte, 4> zeros{};
        const Record expected = row < shard.rows
                                    ? reader->read(sampler.sample(shard, row))
                                    : Record{.shape = {}, .pixels = zeros, .label = -1};
        ASSERT_EQ(labels[step % 3][row].label, expected.label);
        ASSERT_TRUE(
            std::ranges::equal(std::span(pixels[step % 3]).subspan(row * 4L, 4), expected.pixels));
      }
      loader.release();
    }
  }
}

}  // namespace
}  // namespace lockstep::test
