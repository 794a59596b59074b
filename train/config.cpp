#include "train/config.h"

#include <algorithm>

#include "core/error.h"
#include "core/text.h"
#include "core/yaml.h"

namespace lockstep {
namespace {

Fields sections(Config& config) {
  const Codec model{"a section", [&config](const Value& value) { config.model.read(value); },
                    [&config] { return write_fields(config.model.fields()); }};
  return {required("model", model, ""), optional("data", section(config.data.fields(), "data"), ""),
          required("solver", section(config.solver.fields(), "solver"), ""),
          optional("run", section(config.run.fields(), "run"), "")};
}

/// Removes what the file says that an override would contradict.
void make_way(Value& root, const std::string& argument) {
  Value* solver = root.find("solver");
  if (solver == nullptr) return;
  if (argument.starts_with("solver.steps=")) solver->erase("epochs");
  if (argument.starts_with("solver.epochs=")) solver->erase("steps");

  // One curve's gamma means something else to another.
  constexpr std::string_view new_type = "solver.schedule.type=";
  Value* schedule = solver->find("schedule");
  if (schedule == nullptr || !argument.starts_with("solver.schedule.")) return;
  *schedule = Schedule::spelled_out(*schedule);
  const Value* type = schedule->find("type");
  if (argument.starts_with(new_type) && type != nullptr &&
      lower_case(type->text) != lower_case(argument.substr(new_type.size()))) {
    std::erase_if(schedule->items,
                  [](const Value& item) { return !item.overridden && item.key != "warmup"; });
  }
}

}  // namespace

Fields ModelConfig::fields() {
  const auto dimension = [](int& size) { return integer(size, 1, most_values); };
  return {
      required("input", list(input, dimension), "[channels, height, width], or [features]."),
      required("layers", verbatim(layers, "a list of layers"), "See below."),
      optional("loss", choice(loss, {"softmax_cross_entropy"}), "Applied to the last layer."),
      optional("weights", text(weights), "A safetensors file, or a run folder, to start from."),
  };
}

void ModelConfig::read(const Value& section) {
  read_fields(fields(), section, "model");
  const Shape shape = input.size() == 3 ? Shape{input[0], {input[1], input[2]}} : Shape{input[0]};
  if ((input.size() != 1 && input.size() != 3) || shape.extent.area() > most_values ||
      shape.size() > most_values) {
    throw InputError(
        "{}: model: 'input' must be [channels, height, width] or [features], with at most {} "
        "values",
        section.find("input")->place, most_values);
  }
  graph = Graph(shape, layers);
  layers = graph.resolved();
}

Fields normalization_fields(Normalization& normalization) {
  const auto any = [](double& value) { return number(value, -no_limit); };
  return {
      optional("mean", list(normalization.mean, any), "In pixel units; one, or one per channel."),
      optional("std", list(normalization.deviation, any), "The input is (pixel - mean) / std.")};
}

void validate_normalization(const Normalization& normalization, const Shape& input,
                            const std::string& place) {
  for (const auto* values : {&normalization.mean, &normalization.deviation}) {
    if (values->size() != 1 && std::cmp_not_equal(values->size(), input.channels)) {
      throw InputError("{}: data.normalize: '{}' has {} values, but the input has {}", place,
                       values == &normalization.mean ? "mean" : "std", values->size(),
                       counted(input.channels, "channel"));
    }
  }
  if (!(static_cast<float>(std::ranges::min(normalization.deviation)) > 0)) {
    throw InputError("{}: data.normalize: 'std' must be above 0", place);
  }
}

Fields DataConfig::fields() {
  const Codec lists = section(normalization_fields(normalize), "data.normalize");
  const Codec normalization{lists.expected,
                            [=, this](const Value& value) {
                              lists.read(value);
                              normalize_given = true;
                            },
                            [=, this] { return normalize_given ? lists.write() : Value{}; }};
  return {
      optional("train", text(train), "The LMDB to train on."),
      optional("test", text(test), "The LMDB to evaluate on."),
      optional("shuffle", flag(shuffle), "One global order per epoch; false reads in key order."),
      optional("drop_last", flag(drop_last), "Skip the short batch at the end of each epoch."),
      optional("normalize", normalization,
               "See below. If left out, bytes are divided by 255 and floats are used as they are."),
      optional("workers", integer(workers, 0, 256),
               "Reading threads per rank; 0 reads between steps. If left out: from its cores."),
  };
}

void DataConfig::default_normalization(DataType source) {
  if (!std::exchange(normalize_given, true) && source == DataType::uint8) {
    normalize.deviation = {255};
  }
}

Fields RunConfig::fields() {
  return {
      optional("dir", text(dir), "The run folder. If left out: `runs/` and the config's name."),
      optional("seed", integer(seed, 0), "Decides the starting weights, the order and dropout."),
      optional("device", choice(device.kind, DeviceConfig::kind_names()),
               "`auto` takes a GPU if there is one."),
      optional("collective", choice(device.transport, {"auto", "nccl", "mpi"}),
               "What sums gradients: by default NCCL on GPUs. With `mpi`, ranks may share a GPU."),
      optional(
          "threads", integer(device.threads, 1, 1024),
          "CPU threads per rank. If left out: `OMP_NUM_THREADS`, or the rank's share of cores."),
      optional("precision", choice(precision, {"fp32"}), "On a GPU this is not TF32."),
      optional("log_every", period(log_every), "The last step is logged too."),
      optional("eval_every", period(eval_every), "Training always ends with an evaluation."),
      optional("checkpoint_every", period_or_duration(checkpoint_every),
               "The last step is saved too."),
      optional("keep_checkpoints", integer(keep_checkpoints, 1), "Older ones are deleted."),
      optional("stall_timeout", duration(stall_timeout),
               "A job with no progress for so long ends."),
  };
}

Value Config::resolved() const {
  Config copy = *this;  // The tables are bound to variables.
  return write_fields(sections(copy));
}

Value Config::recipe() const {
  Value root = resolved();
  for (const char* key : {"train", "test", "workers"}) root.find("data")->erase(key);
  std::erase_if(root.find("run")->items,
                [](const Value& item) { return item.key != "seed" && item.key != "precision"; });
  return root;
}

Config read_config(const Value& root) {
  Config config;
  read_fields(sections(config), root, "config");
  config.solver.validate(root.find("solver")->place);
  if (config.data.normalize_given) {
    validate_normalization(config.data.normalize, config.model.graph.input(),
                           root.find("data")->find("normalize")->place);
  }
  return config;
}

Config load_config(const Path& path, const std::vector<std::string>& overrides) {
  Value root = load_yaml(path);
  for (const std::string& argument : overrides) {
    make_way(root, argument);
    apply_override(root, argument);
  }
  Config config = read_config(root);
  if (config.run.dir.empty()) config.run.dir = Path("runs") / path.stem();
  return config;
}

}  // namespace lockstep
