// Whole runs of the program, which is found on PATH, as is mpirun.
#include <gtest/gtest.h>
#include <sys/wait.h>

#include <cmath>
#include <nlohmann/json.hpp>

#include "comm/cuda_module.h"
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

  int run(const std::string& arguments, int ranks = 1) const {
    const std::string launcher =
        ranks > 1 ? fmt::format("mpirun --oversubscribe --bind-to none -n {}", ranks) : "";
    const std::string command = fmt::format("cd '{}' && {} lockstep {} </dev/null",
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
