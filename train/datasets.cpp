#include "train/datasets.h"

#include <array>

#include "cluster/memory.h"
#include "core/text.h"
#include "data/kept_rows.h"
#include "data/shelf.h"
#include "train/batch_rows.h"

namespace lockstep {
namespace {

constexpr std::size_t quick_to_scan_bytes = 256 << 20;

void check_together(const Config& config, const Datasets& datasets) {
  if (!datasets.train) return;
  const Dataset& train = *datasets.train;
  if (datasets.test && datasets.test->type() != train.type()) {
    throw InputError(
        "{} and {} hold bytes in one and floats in the other, but share data.normalize",
        train.name(), datasets.test->name());
  }
  if (config.data.drop_last && config.solver.batch_size != SolverConfig::whole_dataset &&
      train.size() < config.solver.batch_size) {
    throw InputError("{}: its {} fill no batch of {}, and data.drop_last is set", train.name(),
                     counted(train.size(), "record"), config.solver.batch_size);
  }
}

void prepare(Config& config, Datasets& datasets) {
  const Graph& graph = config.model.graph;
  Preprocessing& preprocessing = config.data.preprocessing;
  preprocessing.settle(graph.input(), datasets.train.get());
  std::vector<std::string> class_names;
  if (datasets.train) {
    class_names = datasets.train->info().class_names;
    datasets.training = scoring_preparation(graph, preprocessing, *datasets.train, {}, "");
    datasets.training.augmentation = config.data.augmentation;
    datasets.training.framing.views = 1;
    if (datasets.training.by_targets() &&
        (config.data.augmentation.mixes() || config.model.label_smoothing > 0)) {
      throw InputError(
          "{}: the loss takes its targets as numbers, so label smoothing, mixup and cutmix do not "
          "apply",
          config.data.train);
    }
    datasets.training.mean_color = preprocessing.mean_color(graph.input().channels);
    datasets.training.random = config.random("augmentation");
  }
  if (datasets.test) {
    datasets.testing =
        scoring_preparation(graph, preprocessing, *datasets.test, class_names, config.data.train);
  }
}

void keep_if_it_fits(const Dataset* dataset, Preparation& preparation, std::size_t room) {
  if (dataset != nullptr && dataset->type() == DataType::float32 && preparation.input.flat() &&
      KeptRows::bytes(dataset->size(), preparation) <= room) {
    preparation.kept = std::make_shared<KeptRows>(dataset->size(), preparation);
  }
}

}  // namespace

std::unique_ptr<Dataset> open_dataset(const std::string& path, World& world) {
  std::unique_ptr<Dataset> dataset;
  std::string fingerprint;
  world.together([&] {
    dataset = std::make_unique<Dataset>(path);
    fingerprint = std::to_string(dataset->fingerprint());
  });
  world.expect_same(fingerprint, "the dataset " + path);
  return dataset;
}

Preparation scoring_preparation(const Graph& graph, const Preprocessing& preprocessing,
                                const Dataset& dataset, const std::vector<std::string>& class_names,
                                const std::string& owner) {
  const DatasetInfo& info = dataset.info();
  check_columns(info.columns, dataset.name(), preprocessing.columns);
  LabelRule rule{graph.output().shape.channels, graph.head().name,
                 renumber_classes(info.class_names, dataset.name(), class_names, owner)};
  if (graph.loss() == Loss::softmax_cross_entropy) {
    if (!info.labelled) {
      throw InputError(
          "{}: it has numbers to learn, and no classes; set model.loss to mse or "
          "binary_cross_entropy",
          dataset.name());
    }
  } else {
    rule.by_targets = !info.labelled || info.targets == rule.classes || rule.classes == 1;
    rule.probabilities = graph.loss() == Loss::binary_cross_entropy;
    rule.labelled =
        info.labelled && (rule.classes > 1 || rule.probabilities || info.largest_label == 1);
  }
  return {graph.input(), rule, preprocessing.framing};
}

void check_records(const Dataset& dataset, const Preparation& preparation, World& world) {
  world.together([&] {
    CheckedReader reader(dataset, preparation);
    reader.read(0);
    const bool out_of_range = preparation.labels && !preparation.by_targets() &&
                              dataset.info().largest_label >= preparation.labels->classes;
    if (dataset.file_bytes() > quick_to_scan_bytes && !out_of_range) return;
    const Range share = share_of(dataset.size(), world.rank(), world.size());
    if (preparation.kept) {
      SampleMaker maker(dataset, preparation);
      preparation.kept->keep(share, maker);
    } else {
      for (Index i = share.begin; i < share.end; ++i) reader.read(i);
    }
  });
}

Datasets open_datasets(Config& config, bool needed, World& world, Console& console) {
  if (needed && config.data.train.empty()) {
    throw SharedError(ExitStatus::bad_input, "data: missing key 'train' (the LMDB to train on)");
  }
  const auto open = [&](const std::string& path) -> std::unique_ptr<Dataset> {
    if (path.empty()) return nullptr;
    std::error_code unreadable;
    if (!needed && !world.all(std::filesystem::exists(path, unreadable))) {
      console.warn("{}: no such dataset yet, so it is not checked", path);
      return nullptr;
    }
    return open_dataset(path, world);
  };

  Datasets datasets{open(config.data.train), open(config.data.test), {}, {}};
  const bool order_given = config.data.preprocessing.framing.order != ChannelOrder::unknown;
  const auto node_ranks = static_cast<int>(world.gather_on_node("").size());
  world.together([&] {
    check_together(config, datasets);
    prepare(config, datasets);
    const std::size_t room = available_memory(node_ranks) / 8;
    keep_if_it_fits(datasets.train.get(), datasets.training, room);
    keep_if_it_fits(datasets.test.get(), datasets.testing, room);
  });
  if (!order_given && config.data.preprocessing.framing.order == ChannelOrder::bgr) {
    console.note(
        "{} is taken to be BGR, as Caffe's are, and so is the model; see data.channel_order",
        config.data.train);
  }
  if (!datasets.train && config.data.preprocessing.mean_of_train) {
    console.warn("without data.train, data.normalize.mean_of_train subtracts nothing");
  }
  if (datasets.train) check_records(*datasets.train, datasets.training, world);
  if (datasets.test) check_records(*datasets.test, datasets.testing, world);
  world.together([&] {
    if (datasets.train && !config.data.shuffle &&
        config.solver.batch_size != SolverConfig::whole_dataset &&
        config.solver.batch_size < datasets.train->size() &&
        datasets.train->labels_come_in_runs()) {
      console.warn("{} is sorted by class and data.shuffle is false, so a batch has few classes",
                   config.data.train);
    }
  });
  return datasets;
}

Supply choose_supply(const Datasets& datasets, const Device& device, World& world) {
  Supply supply{datasets.type()};
  const Preparation& preparation = datasets.training;
  supply.targets = preparation.by_targets();
  const Augmentation& augmentation = preparation.augmentation;
  if (!datasets.train || supply.targets || datasets.train->encoded() ||
      supply.source != DataType::uint8 || !augmentation.only_moves_pixels()) {
    return supply;
  }
  Cutting cutting{preparation.framing.interpolation,
                  augmentation.padding_mode == Augmentation::Padding::reflect};

  // Every rank reads all of it before the first step, and the model needs room too.
  const std::size_t most = std::min(device.free_bytes / 8, std::size_t{4} << 30U);
  world.together([&] {
    if (device.optimize.resident_data && datasets.train->file_bytes() <= 2 * most) {
      supply.shelf = measure_shelf(*datasets.train, preparation, most);
    }
  });
  if (!world.all(supply.shelf.has_value())) supply.shelf.reset();

  if (supply.shelf) {
    cutting.shelf_bytes = supply.shelf->bytes;
    supply.cutting = cutting;
  } else if (device.optimize.device_crop &&
             (augmentation.resized_crop.enabled || preparation.framing.crops())) {
    // Enough for nearly every crop of a picture that was stored a little larger than the input.
    cutting.row_bytes = 2 * preparation.input.size();
    supply.cutting = cutting;
  }
  return supply;
}

Sampler training_sampler(const Config& config, const Dataset* dataset, const World& world) {
  Sampler sampler{.samples = dataset != nullptr ? dataset->size() : config.solver.batch_size,
                  .batch_size = config.solver.batch_size,
                  .rank = world.rank(),
                  .ranks = world.size(),
                  .shuffle = config.data.shuffle,
                  .drop_last = config.data.drop_last,
                  .random = config.random("order"),
                  .most_rows = config.solver.micro_batch_size};
  if (sampler.batch_size == SolverConfig::whole_dataset) {
    if (sampler.most_rows == 0) sampler.most_rows = rows_that_suit(config.model.graph, 1024);
    if (dataset == nullptr) sampler.samples = Index{sampler.most_rows} * world.size();
    sampler.batch_size = static_cast<int>(sampler.samples);
    sampler.shuffle = false;
  }
  return sampler;
}

}  // namespace lockstep
