// Whole runs of the program, which is found on PATH, as is mpirun.
#include <gtest/gtest.h>
#include <sys/wait.h>

#include <cmath>
#include <nlohmann/json.hpp>

#include "comm/cuda_module.h"
#include "formats/npy.h"
#include "formats/safetensors.h"
#include "tests/device/device.h"
#include "tests/support/fixtures.h"
#include "tests/support/sample_network.h"

namespace lockstep::test {
namespace {

class Job : public testing::Test {
 protected:
  Job() {
    write_patterns(folder_ / "train", 203, {3, {12, 10}}, 5);
    write_patterns(folder_ / "test", 51, {3, {12, 10}}, 5, 1);
    write_atomically(folder_ / "job.yaml", fmt::format(R"(
model: {{input: [3, 12, 10], layers: {}}}
data: {{train: train, test: test, normalize: {{mean: 128, std: 64}}}}
solver: {{batch_size: 25, steps: 10, lr: 0.02, momentum: 0.9, weight_decay: 1e-3}}
run: {{device: {}, stall_timeout: 30s, checkpoint_every: 4}}
)",
                                                       branching_layers, device_name()));
  }

  /// Changes the job to a residual network with batch norm and augmentation.
  void use_batch_norm() const {
    write_atomically(folder_ / "base.yaml", read_file(folder_ / "job.yaml"));
    write_atomically(folder_ / "job.yaml", fmt::format(R"(
extends: base.yaml
model: {{label_smoothing: 0.1, layers: {}}}
data: {{augment: {{mixup: 0.2, random_erasing: true}}}}
)",
                                                       normalized_layers));
  }

  int run(const std::string& arguments, int ranks = 1) const {
    const std::string launcher =
        ranks > 1 ? fmt::format("mpirun --oversubscribe --bind-to none -n {}", ranks) : "";
    const std::string command =
        fmt::format("cd '{}' && XDG_CACHE_HOME=$PWD {} lockstep {} </dev/null",
                    (folder_ / "").string(), launcher, arguments);
    const int status = std::system(command.c_str());  // NOLINT(bugprone-command-processor)
    return WIFEXITED(status) ? WEXITSTATUS(status) : -1;
  }

  void train(const std::string& name, const std::string& overrides, int ranks = 1) const {
    ASSERT_EQ(run(fmt::format("train job.yaml run.dir={} {}", name, overrides), ranks), 0) << name;
  }

  Tensors weights(const std::string& name) const {
    return read_safetensors(folder_ / name / "model.safetensors").tensors;
  }

  void expect_alike(const std::string& first, const std::string& second) const {
    const Tensors others = weights(second);
    for (const auto& [name, tensor] : weights(first)) {
      EXPECT_THAT(tensor.values,
                  testing::Pointwise(testing::FloatNear(1e-4F), others.at(name).values))
          << name;
    }
  }

  nlohmann::json evaluation(const std::string& name, const std::string& device) const {
    EXPECT_EQ(run(fmt::format("eval {} --data test --device {} --json >eval.json", name, device)),
              0);
    return nlohmann::json::parse(read_file(folder_ / "eval.json"));
  }

  std::vector<float> logits(const std::string& name, const std::string& device) const {
    EXPECT_EQ(run(fmt::format("predict {} test --device {} --output logits.npy", name, device)), 0);
    const NpyFile file(folder_ / "logits.npy");
    std::vector<float> values(file.dims()[0] * file.dims()[1]);
    std::vector<double> scratch;
    file.read_row(0, values, scratch);
    return values;
  }

  /// With one rank, NCCL joins the step only on request.
  static std::string through_nccl() { return on_gpu() ? "run.collective=nccl " : ""; }

 private:
  TemporaryFolder folder_;
};

TEST_F(Job, TrainsAsTheCpuDoes) {
  train("device", through_nccl());
  train("cpu", "run.device=cpu run.threads=1");
  expect_alike("device", "cpu");
}

TEST_F(Job, LearnsAndEvaluatesAsTheCpuDoes) {
  train("run", through_nccl() + "solver.steps=150 run.checkpoint_every=10m");
  const nlohmann::json found = evaluation("run", device_name());
  const nlohmann::json expected = evaluation("run", "cpu");
  EXPECT_EQ(found["samples"], 51);
  EXPECT_EQ(found["top1"], 1.0);
  EXPECT_NEAR(found["loss"].get<double>(), expected["loss"].get<double>(), 1e-5);
}

TEST_F(Job, ResumesBitForBit) {
  train("unbroken", through_nccl());
  train("resumed", through_nccl() + "solver.steps=6");
  train("resumed", through_nccl());
  EXPECT_TRUE(weights("resumed") == weights("unbroken"));
}

TEST_F(Job, TwoRanksShareADeviceThroughMpi) {
  train("two", "run.collective=mpi", 2);
  train("one", "");
  expect_alike("two", "one");
}

TEST_F(Job, BatchNormTrainsAndPredictsAsTheCpuDoes) {
  use_batch_norm();
  const std::string solver =
      "solver.type=lamb solver.eps=1e-3 solver.clip_norm=1 solver.ema=0.5 "
      "solver.micro_batch_size=13 ";
  train("device", solver + through_nccl());
  train("cpu", solver + "run.device=cpu run.threads=1");
  expect_alike("device", "cpu");
  EXPECT_THAT(logits("device", device_name()),
              testing::Pointwise(testing::FloatNear(1e-4F), logits("device", "cpu")));
}

TEST_F(Job, SynchronizedBatchNormOnTwoRanksEqualsOne) {
  use_batch_norm();
  train("two", "run.collective=mpi", 2);
  train("one", "");
  expect_alike("two", "one");
}

TEST_F(Job, EachPrecisionLearnsAndResumesBitForBit) {
  use_batch_norm();
  for (const std::string precision : {"tf32", "bf16", "fp16"}) {
    SCOPED_TRACE(precision);
    const std::string settings =
        through_nccl() + "run.checkpoint_every=10m run.precision=" + precision;
    train(precision, settings + " solver.steps=60");
    EXPECT_EQ(evaluation(precision, "cpu")["top1"], 1.0);
    for (const char* steps : {" solver.steps=20", " solver.steps=60"})
      train(precision + "-resumed", settings + steps);
    EXPECT_TRUE(weights(precision + "-resumed") == weights(precision));
  }
}

TEST_F(Job, TwoRanksUseNcclOnlyWithAGpuEach) {
  if (!on_gpu()) GTEST_SKIP() << "needs a GPU";
  if (load_cuda_module().gpus().size() == 1) {
    EXPECT_EQ(run("train job.yaml", 2), 2);
    return;
  }
  train("two", "", 2);
  train("one", "");
  expect_alike("two", "one");
}

}  // namespace
}  // namespace lockstep::test
