// The real cuDNN plans each convolution for an H100 that is not there.
#include <gtest/gtest.h>

#include "runtime/cuda/convolution.h"
#include "runtime/cuda/library_types.h"
#include "tests/support/op_cases.h"
#include "train/replica.h"

namespace lockstep::test {
namespace {

// The keys and figures are those that XLA gives cuDNN for an H100 SXM (cudnn_device_props.cc and
// h100_sxm.txtpb).
constexpr const char* h100 = R"({
  "deviceName": "NVIDIA H100 80GB HBM3", "deviceVer": 900, "driverVer": 13000,
  "cudaDeviceId": 0, "pciDeviceId": 0, "isTccDriver": 0, "supportCoopLaunch": 1,
  "multiProcessorCount": 132, "smClockRateKHz": 1980000, "memClockRateKHz": 2619000,
  "totalGlobalMem": 84942979072, "l2CacheSize": 52428800, "warpSize": 32,
  "maxThreadsPerBlock": 1024, "maxThreadsPerSM": 2048, "maxCtasPerSM": 32,
  "regsPerBlock": 65536, "maxRegistersPerSM": 65536,
  "maxSharedMemoryPerBlock": 49152, "maxSharedMemoryPerBlockOptin": 232448,
  "reservedSharedMemoryPerBlock": 1024,
  "maxBlockSize": [1024, 1024, 64], "maxGridSize": [2147483647, 65535, 65535]})";

/// Returns how many convolutions the program has.
int expect_plans(const Program& program) {
  static const cuda::Cudnn cudnn(h100, 90);
  const auto prepare = [](const auto& op) {
    if constexpr (requires { cuda::conv_task(op); })
      return cudnn.prepare(cuda::conv_task(op), nullptr);
    return Kernel{};
  };
  int count = 0;
  for (const Instruction& instruction : program.instructions) {
    std::visit(
        [&](const auto& op) {
          if constexpr (requires { cuda::conv_task(op); }) {
            ++count;
            EXPECT_NO_THROW(cuda::with_library_types(op, prepare)) << instruction.label();
          }
        },
        instruction.op);
  }
  return count;
}

TEST(CudnnPlans, EveryShippedConfig) {
  int planned = 0;
  for (const auto& entry : std::filesystem::recursive_directory_iterator(LOCKSTEP_CONFIGS)) {
    if (!entry.is_regular_file()) continue;
    for (const std::string& precision : precision_names()) {
      const Config config = load_config(entry.path(), {"run.precision=" + precision});
      for (const int ranks : {1, 3, 8}) {
        SCOPED_TRACE(fmt::format("{} in {} on {} ranks", entry.path().string(), precision, ranks));
        const int batch = config.solver.batch_size;
        const Sampler sampler{.samples = batch,
                              .batch_size = batch,
                              .ranks = ranks,
                              .most_rows = ranks == 1 ? 0 : config.solver.micro_batch_size};
        if (sampler.capacity() <= 512)
          planned +=
              expect_plans(build_training(config, sampler, DataType::uint8, true).network.program);
      }
    }
  }
  EXPECT_GT(planned, 0);
}

TEST(CudnnPlans, EveryOpCase) {
  for (const std::string& family : op_families()) {
    if (!family.starts_with("conv")) continue;
    SCOPED_TRACE(family);
    for (const OpCase& test : op_cases(family)) {
      SCOPED_TRACE(test.name);
      EXPECT_EQ(expect_plans(test.program), 1);
    }
  }
}

TEST(CudnnPlans, AWrongOutputSizeIsRefused) {
  auto op = std::get<ConvForward>(op_cases("conv_forward")[0].program.instructions[0].op);
  ++op.conv.window.x.output;
  EXPECT_THROW(cuda::Cudnn(h100, 90).prepare(cuda::conv_task(op), nullptr), Failure);
}

}  // namespace
}  // namespace lockstep::test
