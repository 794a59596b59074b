#include <nlohmann/json.hpp>

#include "core/meter.h"
#include "launch/commands.h"
#include "train/datasets.h"

namespace lockstep {

void run_eval(const EvalArguments& arguments, Context context) {
  auto& [world, console] = context;
  LoadedModel loaded = arguments.model.load(context);
  const Model& model = loaded.model;
  const auto dataset = open_dataset(arguments.data, world);
  Preparation preparation;
  world.together([&] {
    preparation = scoring_preparation(model.config.graph, model.preprocessing, *dataset,
                                      model.class_names, loaded.path);
  });

  Inference inference(model.config.graph, model.preprocessing.normalization, *dataset, preparation,
                      loaded.options, loaded.device, world);
  inference.load(model.weights);
  Meter meter(console, dataset->size(), "evaluated");
  const Tally tally = inference.score([&](Index done) { meter.show(done); });

  if (arguments.json) {
    nlohmann::ordered_json report{{"samples", tally.count()}, {"loss", tally.loss()}};
    if (tally.labelled) report.update({{"top1", tally.top1()}, {"top5", tally.top5()}});
    console.result("{}", report.dump());
  } else {
    console.result("{}", to_string(tally));
  }
}

}  // namespace lockstep
