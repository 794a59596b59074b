// The real cuDNN plans each convolution for an H100 and an A100 that are not there.
#include <gmock/gmock.h>

#include <nlohmann/json.hpp>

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

/// The same keys, with the figures of NVIDIA's A100 whitepaper.
std::string a100() {
  nlohmann::json properties = nlohmann::json::parse(h100);
  properties.update({{"deviceName", "NVIDIA A100-SXM4-80GB"},
                     {"deviceVer", 800},
                     {"multiProcessorCount", 108},
                     {"smClockRateKHz", 1410000},
                     {"memClockRateKHz", 1593000},
                     {"l2CacheSize", 41943040},
                     {"maxSharedMemoryPerBlockOptin", 166912}});
  return properties.dump();
}

const cuda::Cudnn& hopper() {
  static const cuda::Cudnn cudnn(h100, 90);
  return cudnn;
}

struct Counts {
  int plain = 0;
  int fused = 0;
};

/// cuDNN may have no engine for a fusion, but must not find fault with its graph.
bool offers(const cuda::Cudnn& cudnn, const cuda::ConvTask& task) {
  try {
    cudnn.prepare(task, nullptr, 0);
    return true;
  } catch (const Failure& declined) {
    EXPECT_THAT(declined.what(), testing::ContainsRegex("engine|execution plan")) << task.key();
    return false;
  }
}

void expect_plans(const cuda::Cudnn& cudnn, const Program& program, Counts& counts) {
  const auto prepare = [&]<class AnyOp>(const AnyOp& op) {
    if constexpr (std::is_same_v<AnyOp, ConvForward>) {
      if (op.bias) counts.fused += offers(cudnn, cuda::fused_task(op)) ? 1 : 0;
    }
    if constexpr (requires { cuda::conv_task(op); }) {
      ++counts.plain;
      return cudnn.prepare(cuda::conv_task(op), nullptr);
    }
    return Kernel{};
  };
  for (const Instruction& instruction : program.instructions) {
    SCOPED_TRACE(instruction.label());
    Op op = instruction.op;
    if (const auto* both = std::get_if<ConvMoments>(&instruction.op)) {
      cuda::ConvTask task = cuda::conv_task(both->conv);
      task.moments = both->sums.sums;
      offers(cudnn, task);
      op = both->conv;
    }
    EXPECT_NO_THROW(
        std::visit([&](const auto& any) { cuda::with_library_types(any, prepare); }, op));
  }
}

TEST(CudnnPlans, EveryShippedConfig) {
  const cuda::Cudnn ampere(a100(), 80);
  Counts on_hopper;
  Counts on_ampere;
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
        if (sampler.capacity() > 512) continue;
        Optimizations optimize = ranks == 3 ? Optimizations::none() : Optimizations::for_gpu();
        optimize.conv_moments = precision == "fp16" && ranks == 1;
        const Program program = build_training(config, sampler, {}, true, optimize).network.program;
        expect_plans(hopper(), program, on_hopper);
        if (ranks == 1) expect_plans(ampere, program, on_ampere);
      }
    }
  }
  EXPECT_GT(on_hopper.fused, 0);
  EXPECT_GT(on_ampere.fused, 0);
}

TEST(CudnnPlans, EveryOpCase) {
  for (const std::string& family : op_families()) {
    if (!family.starts_with("conv")) continue;
    SCOPED_TRACE(family);
    for (const OpCase& test : op_cases(family)) {
      SCOPED_TRACE(test.name);
      Counts counts;
      expect_plans(hopper(), test.program, counts);
      EXPECT_EQ(counts.plain, 1);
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
