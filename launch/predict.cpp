#include "core/meter.h"
#include "core/text.h"
#include "data/create/listing.h"
#include "launch/commands.h"
#include "train/predict_inputs.h"
#include "train/predictions.h"

namespace lockstep {
namespace {

Predictions::Options output_options(const PredictArguments& arguments, const Model& model,
                                    Index samples) {
  for (const std::string& input : arguments.inputs) {
    std::error_code absent;
    if (std::filesystem::equivalent(input, arguments.output, absent)) {
      throw InputError("{}: it is an input, so --output may not replace it", input);
    }
  }
  const int classes = model.config.graph.output().shape.channels;
  Predictions::Options options{
      arguments.output,          samples, classes, arguments.top, model.class_names,
      Predictions::Kind::values, false};
  const std::string& last = model.config.graph.output().type;
  if (model.config.loss == Loss::softmax_cross_entropy) {
    options.kind = Predictions::Kind::classes;
    options.logits = last != "softmax";
  } else if (model.config.loss == Loss::binary_cross_entropy) {
    options.kind = Predictions::Kind::probabilities;
    options.logits = last != "sigmoid";
  }
  if (arguments.classes.empty()) return options;
  options.class_names = read_class_names(arguments.classes);
  if (std::ssize(options.class_names) != classes) {
    throw InputError("{}: it has {}, but the model has {}", arguments.classes,
                     counted(std::ssize(options.class_names), "name"), counted(classes, "output"));
  }
  return options;
}

/// The whole batch's, in the order of its samples.
std::span<const float> gather_outputs(const PassResults& results, std::size_t classes,
                                      const World& world, std::vector<float>& all) {
  const std::span own(reinterpret_cast<const float*>(results.rows), results.shard.rows * classes);
  if (world.size() == 1) return own;
  all = world.gather_values(own);
  return all;
}

}  // namespace

void run_predict(const PredictArguments& arguments, Context context) {
  auto& [world, console] = context;
  LoadedModel loaded = arguments.model.load(context);
  loaded.options.goal = Goal::logits;
  const Model& model = loaded.model;
  const Graph& graph = model.config.graph;

  std::vector<PredictInput> inputs;
  world.together([&] {
    inputs = open_predict_inputs(arguments.inputs, graph.input(),
                                 {model.preprocessing.columns, arguments.ignored}, console);
  });
  Index samples = 0;
  for (const PredictInput& input : inputs) samples += input.source->size();
  world.expect_same(fmt::format("{} {}", inputs.size(), samples), "the inputs that they find");
  std::unique_ptr<Predictions> predictions;
  world.on_first_rank([&] {
    predictions = std::make_unique<Predictions>(output_options(arguments, model, samples), console);
  });

  Meter meter(console, samples, "samples");
  const std::size_t free_bytes = loaded.device.free_bytes;
  std::vector<float> gathered;
  for (Index done = 0; const PredictInput& input : inputs) {
    const Preprocessing preprocessing = input.preprocessed ? Preprocessing() : model.preprocessing;
    loaded.device.free_bytes = free_bytes;
    Inference::Options options = loaded.options;
    if (!input.file_of_rows.empty()) options.workers = 0;
    Inference inference(graph, preprocessing.normalization, *input.source,
                        {graph.input(), {}, preprocessing.framing}, options, loaded.device, world);
    inference.load(model.weights);
    inference.run([&](const PassResults& results) {
      const std::span<const float> outputs =
          gather_outputs(results, graph.output().shape.channels, world, gathered);
      world.on_first_rank([&] { predictions->add(input, results.shard.offset, outputs); });
      done += results.shard.global_rows;
      if (!arguments.output.empty()) meter.show(done);
    });
  }
  world.on_first_rank([&] { predictions->finish(); });
}

}  // namespace lockstep
