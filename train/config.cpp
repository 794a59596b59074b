#include "train/config.h"

#include <algorithm>

#include "core/error.h"
#include "core/rare_field.h"
#include "train/config_file.h"

namespace lockstep {
namespace {

Codec auxiliary_codec(Objective::Auxiliary& auxiliary) {
  Codec codec = section({required("from", text(auxiliary.from), "A layer shaped like the last."),
                         optional("weight", number(auxiliary.weight, 0), "Multiplies its loss.")},
                        "model.auxiliary_losses");
  codec.read = [&auxiliary, read = codec.read](const Value& value) {
    read(value);
    auxiliary.place = value.place;
  };
  return codec;
}

Fields sections(Config& config) {
  const Codec model{"a section", [&config](const Value& value) { config.model.read(value); },
                    [&config] { return write_fields(config.model.fields()); }};
  return {required("model", model, ""), optional("data", section(config.data.fields(), "data"), ""),
          required("solver", config.solver.codec(), ""),
          optional("run", section(config.run.fields(), "run"), "")};
}

}  // namespace

Fields ModelConfig::fields() {
  const auto dimension = [](int& size) { return integer(size, 1, most_values); };
  return {
      required("input", list(input, dimension), "[channels, height, width], or [features]."),
      optional("blocks", verbatim(architecture.blocks, "a section"),
               "Lists of layers to use as types; see [Models](models.md#blocks)."),
      optional("defaults", verbatim(architecture.defaults, "a section"),
               "By type of layer, keys for those that leave them out."),
      required("layers", verbatim(architecture.layers, "a list of layers"), "See below."),
      optional("loss", choice(loss, {"softmax_cross_entropy", "mse", "binary_cross_entropy"}),
               "Applied to the last layer; see [Models](models.md#losses)."),
      rare("loss_weight", number(loss_weight, 0), "1", "Multiplies the loss."),
      optional(
          "auxiliary_losses", list(auxiliary_losses, auxiliary_codec),
          "While training, adds the same loss on other layers: `[{from: NAME, weight: 0.3}]`."),
      optional("label_smoothing", number(label_smoothing, 0, 1),
               "The share of each training target that is spread over all classes."),
      optional("weights", text(weights), "A safetensors file, or a run folder, to start from."),
      optional("freeze", verbatim(freeze, "a list of patterns"),
               "Layers or blocks that do not change."),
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
  graph = Graph(shape, architecture, freeze, {loss, loss_weight, auxiliary_losses});
  architecture = {graph.resolved()};
}

Fields DataConfig::fields() {
  const Codec keys = section(augmentation.fields(), "data.augment");
  const Codec augment{keys.expected, keys.read,
                      [=, this] { return augmentation.any() ? keys.write() : Value{}; }, keys.form};
  return Fields{optional("train", text(train), "The LMDB to train on."),
                optional("test", text(test), "The LMDB to evaluate on."),
                optional("shuffle", flag(shuffle),
                         "One global order per epoch; false reads in key order."),
                optional("drop_last", flag(drop_last),
                         "Skip the short batch at the end of each epoch.")} +
         preprocessing.fields() +
         Fields{
             optional("augment", augment, "See below. For training only."),
             optional(
                 "workers", integer(workers, 0, 256),
                 "Decoding threads per rank; 0 reads between steps. If left out: from its cores.")};
}

Fields RunConfig::fields() {
  const Codec keys = section(device.switches.fields(), "run.optimize");
  const Codec optimize{keys.expected, keys.read,
                       [=, this] { return device.switches.given.empty() ? Value{} : keys.write(); },
                       keys.form};
  return {
      optional("dir", text(dir), "The run folder. If left out: `runs/` and the config's name."),
      optional("seed", integer(seed, 0), "Decides the starting weights, the order and every draw."),
      optional("device", choice(device.kind, DeviceConfig::kind_names()),
               "`auto` takes a GPU if there is one."),
      optional("collective", choice(device.transport, DeviceConfig::transport_names()),
               "What sums gradients: by default NCCL on GPUs. With `mpi`, ranks may share a GPU."),
      optional(
          "threads", integer(device.threads, 1, 1024),
          "CPU threads per rank. If left out: `OMP_NUM_THREADS`, or the rank's share of cores."),
      optional("precision", choice(device.precision, precision_names()),
               "See [Solvers](solvers.md#precision)."),
      optional("optimize", optimize, "See below."),
      optional("log_every", period(log_every), "The last step is logged too."),
      optional("eval_every", period(eval_every), "Training always ends with an evaluation."),
      optional("monitor", choice(monitor, {"top1", "top5", "loss"}),
               "What makes an evaluation the best."),
      optional("keep_best", flag(keep_best),
               "With `eval_every`, keep the best model as `best.safetensors`."),
      optional("patience", integer(patience, 1),
               "Stop after so many evaluations with no new best."),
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
  Value& section = *root.find("data");
  for (const char* key : {"train", "test", "workers"}) section.erase(key);
  if (Value* normalize = section.find("normalize")) normalize->erase("mean_file");
  root.find("solver")->erase("micro_batch_size");
  std::erase_if(root.find("run")->items,
                [](const Value& item) { return item.key != "seed" && item.key != "precision"; });
  return root;
}

Config read_config(const Value& root) {
  Config config;
  read_fields(sections(config), root, "config");
  const Graph& graph = config.model.graph;
  config.solver.validate(graph, root.find("solver")->place);
  if (const Value* data = root.find("data")) {
    config.data.preprocessing.validate(graph.input(), *data);
    config.data.augmentation.validate(graph.input(), data->place);
    if (config.data.preprocessing.framing.views > 1 &&
        graph.loss() != Loss::softmax_cross_entropy) {
      throw InputError(
          "{}: data: 'test_views' averages the classes' probabilities, so it needs "
          "softmax_cross_entropy",
          data->place);
    }
  }
  if (config.run.patience > 0 && (config.run.eval_every.amount == 0 || config.data.test.empty())) {
    throw InputError(
        "{}: run: 'patience' counts evaluations, so it needs run.eval_every and data.test",
        root.find("run")->find("patience")->place);
  }
  return config;
}

Config load_config(const Path& path, const std::vector<std::string>& overrides) {
  Config config = read_config(assemble_config(path, overrides));
  if (config.run.dir.empty()) config.run.dir = Path("runs") / path.stem();
  return config;
}

}  // namespace lockstep
