#include "comm/cuda_module.h"

#include <fmt/ranges.h>

#include <array>
#include <bit>

#include "comm/nccl_collective.h"
#include "runtime/cuda/check.h"
#include "runtime/cuda/cuda_backend.h"

namespace lockstep {
namespace {

class Module final : public CudaModule {
 public:
  std::vector<Gpu> gpus() const override {
    int count = 0;
    cuda::check(cudaGetDeviceCount(&count));
    std::vector<Gpu> all;
    for (int gpu = 0; gpu < count; ++gpu) {
      cudaDeviceProp properties{};
      cuda::check(cudaGetDeviceProperties(&properties, gpu));
      const auto bytes = std::bit_cast<std::array<unsigned char, 16>>(properties.uuid);
      all.push_back({fmt::format("{:02x}", fmt::join(bytes, "")),
                     fmt::format("{:04x}:{:02x}:{:02x}.0", properties.pciDomainID,
                                 properties.pciBusID, properties.pciDeviceID)});
    }
    return all;
  }

  std::string versions() const override {
    return fmt::format("{}; NCCL {}", cuda::library_versions(), nccl_version());
  }

  std::string new_nccl_id() const override { return lockstep::new_nccl_id(); }

  std::unique_ptr<Backend> open(int gpu, const GpuTransport& transport) const override {
    cuda::check(cudaSetDevice(gpu));
    std::unique_ptr<cuda::StreamCollective> collective;
    if (transport.through_hosts != nullptr) {
      collective = cuda::make_staged_collective(*transport.through_hosts);
    } else if (!transport.nccl_id.empty()) {
      collective = make_nccl_collective(transport.nccl_id, transport.rank, transport.ranks);
    }
    return cuda::make_cuda_backend(std::move(collective));
  }
};

}  // namespace
}  // namespace lockstep

const lockstep::CudaModule* lockstep_cuda_module() {
  static const lockstep::Module module;
  return &module;
}
