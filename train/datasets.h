#pragma once

#include <memory>
#include <string>
#include <vector>

#include "comm/world.h"
#include "core/console.h"
#include "data/dataset.h"
#include "data/loader.h"
#include "train/replica.h"

namespace lockstep {

/// Opens a dataset on every rank, and checks that they all see the same one.
std::unique_ptr<Dataset> open_dataset(const std::string& path, World& world);

/// How to score a dataset. If it and the model, `owner`, both name their classes, labels are
/// matched by name.
Preparation scoring_preparation(const Graph& graph, const Preprocessing& preprocessing,
                                const Dataset& dataset, const std::vector<std::string>& class_names,
                                const std::string& owner);

/// Checks that the records suit the model. The ranks share a pass over all of them if that is
/// quick, or if a label is known to be out of range; otherwise each record is checked when it is
/// read.
void check_records(const Dataset& dataset, const Preparation& preparation, World& world);

struct Datasets {
  std::unique_ptr<Dataset> train;
  std::unique_ptr<Dataset> test;
  Preparation training;
  Preparation testing;

  DataType type() const { return train ? train->type() : DataType::uint8; }
};

/// Also settles the config's preprocessing. Unless they are `needed`, datasets that are not there
/// are left out with a warning.
Datasets open_datasets(Config& config, bool needed, World& world, Console& console);

/// Leaves as much of the making of training batches to the device as it can take. Every rank calls
/// it.
Supply choose_supply(const Datasets& datasets, const Device& device, World& world);

/// With no dataset, it is for endless full batches.
Sampler training_sampler(const Config& config, const Dataset* dataset, const World& world);

}  // namespace lockstep
