#pragma once

#include <functional>
#include <string>

#include "formats/imported.h"

namespace lockstep {

/// What a prototxt leaves to its LMDB.
struct DatasetFacts {
  Index size = 0;
  /// Of the first record. An encoded picture that looks grey has 0 channels, for it may have
  /// either.
  Shape shape{};
  bool rgb = false;  ///< Its records are raw, and known to be in that order.
};

struct CaffeFiles {
  std::string prototxt;  ///< A net or a solver.
  std::string weights{};
  std::string mean{};
  /// As a config. Its `model.input`, datasets and mean stand in for those of the prototxt.
  Value overrides{};
  std::function<DatasetFacts(const std::string& path)> describe_dataset{};
  std::function<Shape(const std::string& path)> describe_mean{};
};

Imported import_caffe(const CaffeFiles& files);

}  // namespace lockstep
