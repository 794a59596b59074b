// The real cuDNN plans each convolution for an H100 that is not there.
#include <gtest/gtest.h>

#include "runtime/cuda/convolution.h"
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
  int count = 0;
  for (const Instruction& instruction : program.instructions) {
    std::visit(
        [&](const auto& op) {
          if constexpr (requires { cuda::conv_task(op); }) {
            ++count;
            EXPECT_NO_THROW(cudnn.prepare(cuda::conv_task(op), nullptr)) << instruction.label();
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
    const Config config = load_config(entry.path(), {});
    for (const int ranks : {1, 2, 3, 8}) {
      SCOPED_TRACE(fmt::format("{} on {} ranks", entry.path().string(), ranks));
      const int rows = divide_up(config.solver.batch_size, ranks);
      planned += expect_plans(build_training(config, rows, DataType::uint8, true).network.program);
    }
  }
  EXPECT_GT(planned, 0);
}

TEST(CudnnPlans, EveryOpCase) {
  for (const char* family : {"conv_forward", "conv_backward_data", "conv_backward_weights"}) {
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
