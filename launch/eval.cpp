#include <nlohmann/json.hpp>

#include "launch/commands.h"
#include "train/checkpoint.h"
#include "train/datasets.h"
#include "train/evaluator.h"
#include "train/progress.h"

namespace lockstep {

void run_eval(const EvalArguments& arguments, Context context) {
  auto& [world, console] = context;
  Path path;
  Model model;
  DeviceConfig device_config;
  world.together([&] {
    path = find_model(arguments.model);
    model = unpack_model(read_verified(path), path);
    choice(device_config.kind, DeviceConfig::kind_names()).read(Value::scalar(arguments.device));
  });
  world.expect_same(std::to_string(hash_of(model.weights)), "the model " + path.string());
  const auto dataset = open_dataset(arguments.data, model.config.graph, world);
  world.together([&] { check_same_classes(model.class_names, path, *dataset); });

  console.note("Model: {}", path.string());
  const Device device = open_device(device_config, false, world, console);
  Evaluator evaluator(model.config.graph, model.normalization, *dataset,
                      {divide_up(arguments.batch_size, world.size()), device.default_workers},
                      *device.backend, world);
  evaluator.load(model.weights);
  Progress progress(console, {});
  const Tally tally = evaluator.run([&](double share) { progress.evaluating(share); });

  if (arguments.json) {
    const nlohmann::ordered_json report{{"samples", tally.count()},
                                        {"loss", tally.loss()},
                                        {"top1", tally.top1()},
                                        {"top5", tally.top5()}};
    console.result("{}", report.dump());
  } else {
    console.result("{}", to_string(tally));
  }
}

}  // namespace lockstep
