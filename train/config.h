#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "core/files.h"
#include "train/device.h"
#include "train/preprocessing.h"
#include "train/solver.h"

namespace lockstep {

struct ModelConfig {
  using Loss = lockstep::Loss;

  std::vector<int> input;
  Architecture architecture;  ///< Once read, it is a list of plain layers.
  Loss loss = Loss::softmax_cross_entropy;
  double label_smoothing = 0;
  double loss_weight = 1;
  std::vector<Objective::Auxiliary> auxiliary_losses;
  std::string weights;
  Value freeze;
  Graph graph;  ///< Made from the above.

  Fields fields();
  void read(const Value& section);
};

struct DataConfig {
  std::string train;
  std::string test;
  bool shuffle = true;
  bool drop_last = false;
  Preprocessing preprocessing;
  Augmentation augmentation;
  int workers = -1;

  Fields fields();
};

struct RunConfig {
  enum class Measure : std::uint8_t { top1, top5, loss };

  std::string dir;
  Index seed = 1;
  DeviceConfig device;
  Period log_every{Period::Unit::bare, 100};
  Period eval_every;
  Measure monitor = Measure::top1;
  bool keep_best = true;
  int patience = 0;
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
