#pragma once

#include <memory>
#include <string>
#include <vector>

#include "comm/world.h"
#include "core/console.h"
#include "data/dataset.h"
#include "data/sampler.h"
#include "train/config.h"

namespace lockstep {

/// Opens a dataset on every rank and checks that it suits the model. The ranks share a pass over
/// all records if that is quick, or if a label is known to be out of range; otherwise each record
/// is checked when it is read.
std::unique_ptr<Dataset> open_dataset(const std::string& path, const Graph& graph, World& world);

/// Throws if both have class names and a label means different things to them.
void check_same_classes(const std::vector<std::string>& expected, const std::string& owner,
                        const Dataset& dataset);

struct Datasets {
  std::unique_ptr<Dataset> train;
  std::unique_ptr<Dataset> test;

  DataType type() const { return train ? train->type() : DataType::uint8; }
};

/// Also settles the config's normalisation. Unless they are `needed`, datasets that are not there
/// are left out with a warning.
Datasets open_datasets(Config& config, bool needed, World& world, Console& console);

/// With no dataset, it is for endless full batches.
Sampler training_sampler(const Config& config, const Dataset* dataset, const World& world);

}  // namespace lockstep
