#pragma once

#include <string>

#include "data/augmentation.h"
#include "data/dataset.h"
#include "layers/network.h"

namespace lockstep {

/// All that stands between a record and a model's input, augmentation aside. A model carries it.
struct Preprocessing {
  Framing framing;
  Normalization normalization;
  std::vector<std::string> columns;
  std::string mean_file;
  ChannelOrder mean_order = ChannelOrder::unknown;
  bool mean_of_train = false;
  bool normalization_given = false;

  Fields fields();
  Fields normalization_fields();
  /// `section` is the one that holds the keys.
  void validate(const Shape& input, const Value& section) const;

  /// Fills in what the config leaves to the training data, if there is any, and reads the mean
  /// file.
  void settle(const Shape& input, const Dataset* train);
  /// The last part of that.
  void find_mean_picture(const Shape& input, const Dataset* train);

  /// The bytes that normalise to about zero, per channel.
  std::vector<std::uint8_t> mean_color(int channels) const;
};

}  // namespace lockstep
