#include "launch/import.h"

#include <algorithm>
#include <optional>

#include "core/text.h"
#include "core/yaml.h"
#include "data/create/listing.h"
#include "data/mean_file.h"
#include "data/pictures/cutter.h"
#include "formats/caffe/caffe.h"
#include "formats/convnet/convnet.h"
#include "formats/darknet/darknet.h"
#include "formats/fann/fann.h"
#include "train/config_file.h"
#include "train/model_file.h"
#include "train/starting_weights.h"

namespace lockstep {
namespace {

constexpr const char* config_name = "config.yaml";
constexpr const char* model_name = "model.safetensors";
constexpr Index most_parameters = 2'000'000'000;  // Four times what a .caffemodel can hold.

/// A folder that takes its name only once it is whole.
class NewFolder {
 public:
  explicit NewFolder(const Path& path) : path_(path), partial_(Path(path) += partial_suffix) {
    make_directories(partial_);
    config_ = try_lock(partial_ / config_name);
    if (config_.get() < 0) throw InputError("{}: another process is creating it", path.string());
  }
  NewFolder(const NewFolder&) = delete;
  NewFolder& operator=(const NewFolder&) = delete;

  ~NewFolder() {
    std::error_code gone;
    for (const char* name : {model_name, config_name})
      std::filesystem::remove(partial_ / name, gone);
    std::filesystem::remove(partial_, gone);
  }

  void fill(const std::string& config, const Safetensors& model) const {
    write_safetensors(partial_ / model_name, model);
    std::filesystem::resize_file(partial_ / config_name, 0);  // What a killed import left.
    write_all(config_, partial_ / config_name, config);
    sync_to_disk(partial_ / config_name);
    sync_to_disk(partial_);
    rename_durably(partial_, path_);
  }

 private:
  Path path_;
  Path partial_;
  Descriptor config_;
};

Path free_folder(const std::string& given) {
  Path path = (Path(given) / "").lexically_normal().parent_path();
  if (path.empty() || path.filename() == "." || path.filename() == "..") {
    throw InputError("--out '{}' must name a new folder, as in --out imported/net", given);
  }
  std::error_code error;
  if (std::filesystem::exists(path, error) &&
      !(std::filesystem::is_directory(path, error) && std::filesystem::is_empty(path, error))) {
    throw InputError("{}: already exists; remove it or choose another name", path.string());
  }
  return std::filesystem::is_symlink(path, error) ? std::filesystem::weakly_canonical(path) : path;
}

DatasetFacts describe_dataset(const std::string& path) {
  const Dataset dataset(path);
  const std::unique_ptr<SourceReader> reader = dataset.reader();
  const Record first = reader->read(0);
  if (!first.encoded)
    return {dataset.size(), first.shape, dataset.raw_order() == ChannelOrder::rgb};
  try {
    Cutter cutter;
    const Extent size = cutter.open(first);
    constexpr Extent small{32, 32};
    std::vector<std::uint8_t> planes(3 * small.area());
    cutter.cut(Cut::of(Box::of(size), Box::of(small), Box::of(small)), 3, Interpolation::bilinear,
               planes.data());
    const bool grey = std::equal(planes.begin() + small.area(), planes.end(), planes.begin());
    return {dataset.size(), {grey ? 0 : 3, size}};
  } catch (const BrokenPicture& broken) {
    throw InputError("{} {}", dataset.subject(0), broken.what());
  }
}

Imported read_caffe(const ImportArguments& arguments) {
  Value overrides;
  for (const std::string& argument : arguments.overrides) apply_override(overrides, argument);
  const auto describe_mean = [](const std::string& path) {
    const std::vector<Index> dims = read_mean_file(path).dims;
    return Shape{static_cast<int>(dims[0]), {static_cast<int>(dims[1]), static_cast<int>(dims[2])}};
  };
  return import_caffe({arguments.file, arguments.weights, arguments.mean, overrides,
                       describe_dataset, describe_mean});
}

Imported read_foreign(const ImportArguments& arguments) {
  const std::string& system = arguments.system;
  const auto refuse = [&](const char* option, const std::string& given, bool applies) {
    if (given.empty() || applies) return;
    throw InputError("{} does not apply to 'import {}'; leave it out", option, system);
  };
  refuse("--weights", arguments.weights, system != "fann");
  refuse("--params", arguments.parameters, system == "convnet");
  refuse("--mean", arguments.mean, system == "caffe");
  if (system == "caffe") return read_caffe(arguments);
  if (system == "darknet") return import_darknet(arguments.file, arguments.weights);
  if (system == "fann") return import_fann(arguments.file);
  return import_convnet(arguments.file, arguments.parameters, arguments.weights);
}

/// Adds what every config needs and the other system may not say, and then the overrides.
void complete(Imported& imported, const ImportArguments& arguments, const Path& folder) {
  Value& root = imported.config;
  root.place = arguments.file;
  const auto lacks = [&](const char* section, const char* key) {
    return root.find(section) == nullptr || root.find(section)->find(key) == nullptr;
  };
  if (lacks("solver", "batch_size")) put(root, root.place, {"solver.batch_size", 64});
  if (lacks("solver", "steps") && lacks("solver", "epochs")) {
    put(root, root.place, {"solver.epochs", 1});
  }
  const std::string weights = folder / model_name;
  if (!imported.tensors.empty()) put(root, root.place, {"model.weights", weights});
  Path run = "runs" / folder.filename();
  if (std::filesystem::weakly_canonical(std::filesystem::absolute(run)) ==
      std::filesystem::weakly_canonical(std::filesystem::absolute(folder))) {
    run += "-trained";
  }
  put(root, root.place, {"run.dir", run.string()});

  for (const std::string& argument : arguments.overrides) {
    if (!imported.tensors.empty() && argument.starts_with("model.weights=")) {
      throw InputError("{}: the import has weights of its own; give one or the other", argument);
    }
  }
  apply_overrides(root, arguments.overrides);
  const std::vector<std::string> order{"model", "data", "solver", "run"};
  std::ranges::stable_sort(root.items, {},
                           [&](const Value& item) { return std::ranges::find(order, item.key); });
}

/// Takes every tensor that was imported, and draws those that are known to be missing.
Arena gather_weights(Imported& imported, const Config& config, const std::string& source,
                     Console& console) {
  if (imported.tensors.empty()) return starting_weights(config, console);
  Arena weights(config.model.graph.arena_size());
  for (const Parameter& parameter : config.model.graph.parameters()) {
    if (const auto tensor = imported.tensors.extract(parameter.name)) {
      store_tensor(parameter, tensor.mapped(), source, weights);
    } else if (std::ranges::contains(imported.fresh, parameter.name)) {
      initialize(parameter, config.random("weights"), weights);
    } else {
      throw InputError("{}: it has nothing for the model's '{}'", source, parameter.name);
    }
  }
  if (!imported.tensors.empty()) {
    throw InputError("{}: the model has no place for its '{}'", source,
                     imported.tensors.begin()->first);
  }
  return weights;
}

std::vector<std::string> class_names(const std::string& path, const Graph& graph) {
  std::vector<std::string> names = read_class_names(path);
  if (!std::ranges::all_of(names, is_utf8))
    throw InputError("{}: it is not UTF-8; save it as that", path);
  const int outputs = graph.output().shape.channels;
  if (std::ssize(names) != outputs) {
    throw InputError("{}: it has {}, but the model has {}", path,
                     counted(std::ssize(names), "name"), counted(outputs, "output"));
  }
  return names;
}

std::string heading(const ImportArguments& arguments) {
  std::string text = fmt::format("# Imported from {}: {}", arguments.system, arguments.file);
  for (const std::string* other : {&arguments.parameters, &arguments.weights}) {
    if (!other->empty()) text += ", " + *other;
  }
  return printable(text) + "\n";
}

void import_model(const ImportArguments& arguments, Console& console) {
  const Path folder = free_folder(arguments.out);
  Imported imported = read_foreign(arguments);
  complete(imported, arguments, folder);
  const Config config = read_config(imported.config);
  const Graph& graph = config.model.graph;
  if (graph.parameter_count() > most_parameters) {
    throw InputError("{}: the model has {}, more than the limit of {}", arguments.file,
                     counted(graph.parameter_count(), "parameter"), with_commas(most_parameters));
  }

  Model model{config.model, config.data.preprocessing, {}, {}};
  std::optional<Dataset> train;
  if (std::error_code absent; std::filesystem::exists(config.data.train, absent)) {
    train.emplace(config.data.train);
    if (std::ssize(train->info().class_names) == graph.output().shape.channels) {
      model.class_names = train->info().class_names;
    }
  } else if (!config.data.train.empty()) {
    console.warn("{}: no such dataset yet, so it is not checked", config.data.train);
  }
  model.preprocessing.settle(graph.input(), train ? &*train : nullptr);
  if (!arguments.classes.empty()) model.class_names = class_names(arguments.classes, graph);
  const bool trained = !imported.tensors.empty() || !config.model.weights.empty();
  model.weights = gather_weights(
      imported, config, arguments.weights.empty() ? arguments.file : arguments.weights, console);

  NewFolder(folder).fill(heading(arguments) + to_yaml(imported.config), pack_model(model));
  for (const std::string& note : imported.notes) console.note("{}", note);
  console.result("Wrote {} and {}: {}, {}{}", (folder / config_name).string(), model_name,
                 counted(std::ssize(graph.nodes()) - 1, "layer"),
                 counted(graph.parameter_count(), "parameter"), trained ? "" : " (untrained)");
}

}  // namespace

void run_import(const ImportArguments& arguments, Context context) {
  context.world.on_first_rank([&] { import_model(arguments, context.console); });
}

}  // namespace lockstep
