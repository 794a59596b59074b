#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "core/files.h"
#include "layers/network.h"
#include "train/device.h"
#include "train/solver.h"

namespace lockstep {

struct ModelConfig {
  enum class Loss : std::uint8_t { softmax_cross_entropy };

  std::vector<int> input;
  Value layers;
  Loss loss = Loss::softmax_cross_entropy;
  std::string weights;
  Graph graph;  ///< Made from `input` and `layers`.

  Fields fields();
  void read(const Value& section);
};

Fields normalization_fields(Normalization& normalization);
/// Checks the lists against the input's channels. `place` is the section's.
void validate_normalization(const Normalization& normalization, const Shape& input,
                            const std::string& place);

struct DataConfig {
  std::string train;
  std::string test;
  bool shuffle = true;
  bool drop_last = false;
  Normalization normalize;
  bool normalize_given = false;
  int workers = -1;

  Fields fields();
  /// Without a `normalize` section, bytes are scaled to [0, 1] and floats are left alone.
  void default_normalization(DataType source);
};

struct RunConfig {
  enum class Precision : std::uint8_t { fp32 };

  std::string dir;
  Index seed = 1;
  DeviceConfig device;
  Precision precision = Precision::fp32;
  Period log_every{Period::Unit::bare, 100};
  Period eval_every;
  Period checkpoint_every{Period::Unit::seconds, 300};
  int keep_checkpoints = 3;
  double stall_timeout = 600;

  Fields fields();
};

struct Config {
  ModelConfig model;
  DataConfig data;
  SolverConfig solver;
  RunConfig run;

  /// With every default spelled out.
  Value resolved() const;
  /// The part of that which decides the weights. Paths of data and of results are not in it.
  Value recipe() const;

  Random random(std::string_view purpose) const { return Random(run.seed).child(purpose); }
};

Config read_config(const Value& root);
/// Each override is `key=value`; a later one wins.
Config load_config(const Path& path, const std::vector<std::string>& overrides);

}  // namespace lockstep
