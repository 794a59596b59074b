#pragma once

#include <gmock/gmock.h>

#include <string>
#include <vector>

#include "core/error.h"
#include "core/files.h"
#include "core/random.h"
#include "core/shape.h"

namespace lockstep::test {

class TemporaryFolder {
 public:
  TemporaryFolder();
  TemporaryFolder(const TemporaryFolder&) = delete;
  TemporaryFolder& operator=(const TemporaryFolder&) = delete;
  ~TemporaryFolder();

  Path operator/(const Path& name) const { return path_ / name; }

 private:
  Path path_;
};

/// Uniform within `scale`.
std::vector<float> noise(Index count, Random random, float scale = 1);

/// A dataset that is easy to learn: each class has a pattern of its own under the noise. Sample i
/// has label i % classes.
void write_patterns(const Path& path, Index samples, Shape shape, int classes, int seed = 0);

/// The message of the InputError that `work` throws.
template <class Work>
std::string input_error(const Work& work) {
  try {
    work();
  } catch (const InputError& error) {
    return error.what();
  }
  return "(no error)";
}

}  // namespace lockstep::test
