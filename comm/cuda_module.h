#pragma once

#include <memory>
#include <string>
#include <vector>

#include "runtime/backend.h"
#include "runtime/collective.h"

namespace lockstep {

/// How a GPU's gradients reach the other ranks. With neither member set, they stay where they are.
struct GpuTransport {
  Collective* through_hosts = nullptr;
  std::string nccl_id{};
  int rank = 0;
  int ranks = 1;
};

struct Gpu {
  std::string uuid;
  std::string pci_address;
};

/// All that needs NVIDIA's libraries. It is a shared module beside the program, so that a CPU job
/// neither needs them nor pays for loading them.
class CudaModule {
 public:
  virtual ~CudaModule() = default;
  /// Those that this process sees.
  virtual std::vector<Gpu> gpus() const = 0;
  /// Of the driver and the libraries that are loaded.
  virtual std::string versions() const = 0;
  virtual std::string new_nccl_id() const = 0;
  virtual std::unique_ptr<Backend> open(int gpu, const GpuTransport& transport) const = 0;
};

/// Whether this process has a GPU that it could be expected to use. Loads only the driver.
bool gpu_present();

/// Whether the program was built with the module.
bool built_with_cuda();

/// Throws an error with the cure if the module or one of NVIDIA's libraries is missing.
const CudaModule& load_cuda_module();

}  // namespace lockstep

extern "C" [[gnu::visibility("default")]] const lockstep::CudaModule* lockstep_cuda_module();
