#include "tests/support/fixtures.h"

#include <cstdlib>

#include "data/dataset_writer.h"

namespace lockstep::test {

TemporaryFolder::TemporaryFolder() {
  std::string pattern = std::filesystem::temp_directory_path() / "lockstep-XXXXXX";
  if (mkdtemp(pattern.data()) == nullptr) throw_system_error(pattern, "cannot create");
  path_ = pattern;
}

TemporaryFolder::~TemporaryFolder() {
  std::error_code ignored;
  std::filesystem::remove_all(path_, ignored);
}

std::vector<float> noise(Index count, Random random, float scale) {
  std::vector<float> values(count);
  for (Index i = 0; i < count; ++i) values[i] = (2 * random.uniform(i) - 1) * scale;
  return values;
}

void write_patterns(const Path& path, Index samples, Shape shape, int classes, int seed) {
  DatasetWriter writer(path, {});
  std::vector<std::byte> pixels(shape.size());
  for (Index sample = 0; sample < samples; ++sample) {
    const auto label = static_cast<int>(sample % classes);
    const Random pattern = Random().child(label);
    const Random own = Random(seed + 1).child(sample);
    for (Index i = 0; i < shape.size(); ++i) {
      pixels[i] = static_cast<std::byte>(pattern.bits(i) % 2 * 127 + own.bits(i) % 128);
    }
    writer.add({shape, DataType::uint8, pixels, label});
  }
  writer.finish();
}

}  // namespace lockstep::test
