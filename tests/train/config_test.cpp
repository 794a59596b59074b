#include "train/config.h"

#include <gmock/gmock.h>

#include <numbers>

#include "core/yaml.h"
#include "tests/support/fixtures.h"

namespace lockstep::test {
namespace {

using testing::HasSubstr;

Config lenet(const std::vector<std::string>& overrides) {
  return load_config(Path(LOCKSTEP_CONFIGS) / "mnist/lenet.yaml", overrides);
}

TEST(Config, EveryShippedOneLoadsAndResolvesToItself) {
  int count = 0;
  for (const auto& entry : std::filesystem::recursive_directory_iterator(LOCKSTEP_CONFIGS)) {
    if (!entry.is_regular_file()) continue;
    const std::string resolved = to_yaml(load_config(entry.path(), {}).resolved());
    EXPECT_EQ(to_yaml(read_config(parse_yaml(resolved, "resolved")).resolved()), resolved);
    ++count;
  }
  EXPECT_GE(count, 3);
  EXPECT_EQ(lenet({}).model.graph.parameter_count(), 431'080);
}

TEST(Config, TheResNetsHaveTorchvisionsTensors) {
  const auto graph_of = [](const char* name) {
    return load_config(Path(LOCKSTEP_CONFIGS) / "imagenet" / name, {}).model.graph;
  };
  EXPECT_EQ(graph_of("resnet18.yaml").parameter_count(), 11'689'512);
  EXPECT_EQ(graph_of("vgg16.yaml").parameter_count(), 138'357'544);
  const Graph graph = graph_of("resnet50-lars.yaml");
  EXPECT_EQ(graph.parameter_count(), 25'557'032);
  std::map<std::string, std::vector<Index>> dims;
  for (const Parameter& parameter : graph.parameters()) dims[parameter.name] = parameter.dims;
  EXPECT_EQ(dims.size(), 267);
  EXPECT_THAT(dims["layer3.0.downsample.0.weight"], testing::ElementsAre(1024, 512, 1, 1));
  EXPECT_THAT(dims["layer4.2.bn3.running_var"], testing::ElementsAre(2048));
}

TEST(Config, AFileExtendsOthers) {
  const TemporaryFolder folder;
  make_directories(folder / "parts");
  write_atomically(folder / "parts/adam.yaml",
                   "solver: {type: adam, epochs: 3, schedule: {type: cosine}}");
  write_atomically(folder / "own.yaml",
                   fmt::format("extends: ['{}/mnist/lenet.yaml', parts/adam.yaml]\n"
                               "solver: {{<<: {{lr: 5, eps: 0.5}}, lr: 2}}",
                               LOCKSTEP_CONFIGS));
  const Config config = load_config(folder / "own.yaml", {});
  EXPECT_EQ(config.solver.type, SolverConfig::Type::adam);
  EXPECT_EQ(std::tuple(config.solver.lr, config.solver.eps, config.solver.weight_decay),
            std::tuple(2, 0.5, 5e-4));
  EXPECT_EQ(config.solver.total_steps(10), 30);
  EXPECT_EQ(config.run.dir, "runs/own");

  write_atomically(folder / "parts/adam.yaml", "extends: ../own.yaml");
  EXPECT_THAT(input_error([&] { load_config(folder / "own.yaml", {}); }),
              HasSubstr("extend itself"));
}

TEST(Config, TakesValuesAsPeopleTypeThem) {
  const Config config = lenet({"solver.lr=1E-3", "solver.steps=1e4", "solver.batch_size=1_024",
                               "solver.nesterov=Yes", "solver.type=SGD", "run.device=CPU",
                               "run.checkpoint_every=1.5 min", "run.eval_every=2 Epochs"});
  EXPECT_EQ(config.solver.lr, 0.001);
  EXPECT_EQ(config.solver.steps, 10'000);
  EXPECT_EQ(config.solver.batch_size, 1024);
  EXPECT_TRUE(config.solver.nesterov);
  EXPECT_EQ(config.run.device.kind, DeviceConfig::Kind::cpu);
  EXPECT_EQ(config.run.checkpoint_every.amount, 90);
  EXPECT_EQ(config.run.eval_every.in_steps(50), 100);
}

TEST(Config, AnOverrideReplacesWhatItContradicts) {
  EXPECT_EQ(lenet({"solver.epochs=0.07"}).solver.total_steps(100), 7);
  EXPECT_EQ(lenet({"solver.epochs=2", "solver.steps=5"}).solver.total_steps(100), 5);
  EXPECT_EQ(lenet({"solver.schedule.type=inv"}).solver.schedule.gamma, 1e-4);
  EXPECT_EQ(
      lenet({"solver.schedule.step_size=5", "solver.schedule.type=step"}).solver.schedule.gamma,
      0.1);
  EXPECT_EQ(lenet({"solver.schedule=cosine", "solver.schedule.warmup=9"}).solver.schedule.type,
            Schedule::Type::cosine);
  EXPECT_EQ(lenet({"data.test=null"}).data.test, "");
}

TEST(Config, RefusesWhatItCannotBeSureOf) {
  const std::vector<std::pair<std::vector<std::string>, std::string>> faults{
      {{"solver.momentun=0"}, "solver.momentun=0: solver: unknown key 'momentun' (did you mean"},
      {{"solvr.lr=1"}, "unknown key 'solvr' (did you mean 'solver'?)"},
      {{"solver.lr=0,1"}, "'lr' must be a number from 0, but is '0,1'"},
      {{"solver.lr=nan"}, "'lr' must be a number"},
      {{"solver.lr="}, "solver.lr=: the value is missing"},
      {{"solver.batch_size=0"}, "must be a whole number from 1"},
      {{"solver.steps=null"}, "either 'steps' or 'epochs'; it has neither"},
      {{"solver.momentum=0", "solver.nesterov=true"}, "'nesterov' needs a 'momentum'"},
      {{"solver.schedule={type: step}"}, "missing key 'step_size'"},
      {{"solver.schedule={type: step, step_size: 0}"}, "must be above 0"},
      {{"solver.schedule={type: cosine, gamma: 1}"}, "unknown key 'gamma'"},
      {{"solver.epochs=90", "solver.schedule={type: multistep, milestones: [30, 60]}"},
       "write '30 epochs' or '30 steps'"},
      {{"data.normalize.std=0"}, "'std' must be above 0"},
      {{"data.normalize.mean=[1, 2, 3]"}, "has 3 values, but the input has 1 channel"},
      {{"model.input=[28, 28]"}, "must be [channels, height, width] or [features]"},
      {{"run.checkpoint_every=often"}, "or a duration (10m), but is 'often'"},
      {{"solver.momentum=0.5", "solver.type=adam"}, "unknown key 'momentum'"},
      {{"solver.type=adam", "solver.betas=0.9"}, "'betas' takes two numbers"},
      {{"solver.parameters=[{match: [fc1, fc3], lr_mult: 2}]"}, "'fc3' matches no learned tensor"},
      {{"run.patience=3"}, "needs run.eval_every"},
      {{"data.resize=20"}, "smaller than model.input"},
      {{"data.augment={random_crop: true, random_resized_crop: true}"}, "not both"},
      {{"data.augment.random_erasing.scale=[0.5, 0.1]"}, "must be [least, most]"},
      {{"model.layers.fc1.init_std=1"}, "no effect without 'init: normal'"},
      {{"run.stall_timeout=10"}, "a duration such as 90s"},
      {{"solver.type=rprop"}, "takes no schedule"},
      {{"solver.schedule={type: multistep, milestones: [5, 9], scales: 2}"}, "but 1 scales"},
      {{"data.test_views=3"}, "must be 1, or for pictures 5 or 10"},
  };
  for (const auto& fault : faults) {
    EXPECT_THAT(input_error([&] { lenet(fault.first); }), HasSubstr(fault.second));
  }
}

TEST(Schedule, FollowsItsFormula) {
  struct Point {
    std::string schedule;
    Index step;
    double rate;
  };
  // In a run of 100 steps, 10 to the epoch, at a rate of 2.
  const std::vector<Point> points{
      {"constant", 99, 2},
      {"{type: step, step_size: 3 epochs, gamma: 0.5}", 59, 1},
      {"{type: step, step_size: 3 epochs, gamma: 0.5}", 60, 0.5},
      {"{type: multistep, milestones: [5, 2 epochs]}", 4, 2},
      {"{type: multistep, milestones: [5, 2 epochs]}", 20, 0.02},
      {"{type: exp, gamma: 0.5}", 3, 0.25},
      {"{type: inv, gamma: 0.3, power: 0.5}", 10, 1},
      {"{type: poly, power: 2}", 50, 0.5},
      {"{type: cosine, eta_min: 1}", 50, 1.5},
      {"{type: cosine, warmup: 40}", 0, 0.05},
      {"{type: cosine, warmup: 40}", 39, 2},
      {"{type: cosine, warmup: 40}", 60, 1.5},
      {"{type: poly, warmup: 200}", 99, 1},
      {"{type: sigmoid, gamma: -0.5, step_size: 10}", 12, 2 / (1 + std::numbers::e)},
      {"{type: multistep, milestones: [5, 9, 20], scales: [10, 0.5, 0.1], offset: 1}", 8, 10},
      {"{type: poly, power: 2, burn_in: 10, burn_in_power: 3, offset: 1}", 4, 0.25},
      {"{type: poly, power: 2, burn_in: 10, offset: 1}", 49, 0.5},
  };
  for (const Point& point : points) {
    const Schedule schedule = lenet({"solver.schedule=" + point.schedule}).solver.schedule;
    EXPECT_NEAR(schedule.rate(2, point.step, 100, 10), point.rate, 1e-12) << point.schedule;
  }
}

}  // namespace
}  // namespace lockstep::test
