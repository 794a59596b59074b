#include "data/create/catalog.h"

#include <gmock/gmock.h>

#include "data/dataset.h"
#include "tests/support/fixtures.h"

namespace lockstep::test {
namespace {

TEST(Catalog, UnpacksAnArchiveLaidOutLikeCifars) {
  const TemporaryFolder folder;
  const Path batches = folder / "cifar-10-batches-bin";
  make_directories(batches);
  const auto record = [](int label) { return static_cast<char>(label) + std::string(3072, 'x'); };
  for (int i = 1; i <= 5; ++i)
    write_atomically(batches / fmt::format("data_batch_{}.bin", i), record(i) + record(0));
  write_atomically(batches / "test_batch.bin", record(9));
  write_atomically(batches / "batches.meta.txt", "airplane\nautomobile\n\n");
  const std::string pack = fmt::format(
      "cd '{}' && tar -czf cifar-10-binary.tar.gz cifar-10-batches-bin && sha256sum *.gz >sum",
      (folder / "").string());
  ASSERT_EQ(std::system(pack.c_str()), 0);  // NOLINT(bugprone-command-processor)

  Console quiet(false);
  PublicDataset cifar = find_public_dataset("cifar10");
  EXPECT_THAT(input_error([&] { get_dataset(cifar, folder / "out", folder / "", quiet); }),
              testing::HasSubstr("wrong checksum"));
  cifar.files[0].sha256 = read_file(folder / "sum").substr(0, 64);
  get_dataset(cifar, folder / "out", folder / "", quiet);
  const Dataset train(folder / "out/train");
  EXPECT_EQ(train.size(), 10);
  EXPECT_EQ(train.reader()->read(8).label, 5);
  EXPECT_THAT(train.info().class_names, testing::ElementsAre("airplane", "automobile"));
  EXPECT_EQ(Dataset(folder / "out/test").reader()->read(0).label, 9);
  EXPECT_EQ(list_folder(folder / "out").size(), 2);
}

}  // namespace
}  // namespace lockstep::test
