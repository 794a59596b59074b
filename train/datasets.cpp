#include "train/datasets.h"

#include <algorithm>
#include <array>

#include "core/text.h"
#include "train/feed.h"

namespace lockstep {
namespace {

constexpr std::size_t quick_to_scan_bytes = 256 << 20;

bool on_every_rank(bool condition, World& world) {
  std::array lacking{condition ? 0.0 : 1.0};
  world.sum(lacking);
  return lacking[0] == 0;
}

}  // namespace

std::unique_ptr<Dataset> open_dataset(const std::string& path, const Graph& graph, World& world) {
  std::unique_ptr<Dataset> dataset;
  std::string fingerprint;
  world.together([&] {
    dataset = std::make_unique<Dataset>(path);
    dataset->check_fits(graph.input());
    const LabelLimit limit = label_limit(graph);
    if (dataset->file_bytes() <= quick_to_scan_bytes ||
        dataset->info().largest_label >= limit.classes) {
      RecordReader reader(*dataset);
      const Range share = share_of(dataset->size(), world.rank(), world.size());
      for (Index i = share.begin; i < share.end; ++i) reader.read_sample(i, limit);
    }
    fingerprint = std::to_string(dataset->fingerprint());
  });
  world.expect_same(fingerprint, "the dataset " + path);
  return dataset;
}

void check_same_classes(const std::vector<std::string>& expected, const std::string& owner,
                        const Dataset& dataset) {
  const std::vector<std::string>& found = dataset.info().class_names;
  const auto [ours, theirs] = std::ranges::mismatch(expected, found);
  if (ours != expected.end() && theirs != found.end()) {
    throw InputError("{}: label {} is '{}', but in {} it is '{}'", dataset.name(),
                     ours - expected.begin(), *theirs, owner, *ours);
  }
}

Datasets open_datasets(Config& config, bool needed, World& world, Console& console) {
  if (needed && config.data.train.empty()) {
    throw SharedError(ExitStatus::bad_input, "data: missing key 'train' (the LMDB to train on)");
  }
  const auto open = [&](const std::string& path) -> std::unique_ptr<Dataset> {
    if (path.empty()) return nullptr;
    std::error_code unreadable;
    if (!needed && !on_every_rank(std::filesystem::exists(path, unreadable), world)) {
      console.warn("{}: no such dataset yet, so it is not checked", path);
      return nullptr;
    }
    return open_dataset(path, config.model.graph, world);
  };

  Datasets datasets{open(config.data.train), open(config.data.test)};
  config.data.default_normalization(datasets.type());
  world.together([&] {
    if (!datasets.train) return;
    const Dataset& train = *datasets.train;
    if (datasets.test) check_same_classes(train.info().class_names, train.name(), *datasets.test);
    if (datasets.test && datasets.test->type() != train.type()) {
      throw InputError(
          "{} and {} hold bytes in one and floats in the other, but share data.normalize",
          train.name(), datasets.test->name());
    }
    if (config.data.drop_last && train.size() < config.solver.batch_size) {
      throw InputError("{}: its {} fill no batch of {}, and data.drop_last is set", train.name(),
                       counted(train.size(), "record"), config.solver.batch_size);
    }
  });
  return datasets;
}

Sampler training_sampler(const Config& config, const Dataset* dataset, const World& world) {
  return {.samples = dataset != nullptr ? dataset->size() : config.solver.batch_size,
          .batch_size = config.solver.batch_size,
          .rank = world.rank(),
          .ranks = world.size(),
          .shuffle = config.data.shuffle,
          .drop_last = config.data.drop_last,
          .random = config.random("order")};
}

}  // namespace lockstep
