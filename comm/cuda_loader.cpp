#include <dlfcn.h>

#include <cstdlib>
#include <string_view>

#include "comm/cuda_module.h"
#include "core/error.h"
#include "core/files.h"

namespace lockstep {

bool gpu_present() {
  const char* visible = std::getenv("CUDA_VISIBLE_DEVICES");
  if (visible != nullptr && (*visible == '\0' || std::string_view(visible) == "-1")) return false;
  if (void* driver = dlopen("libcuda.so.1", RTLD_NOW)) {
    constexpr int success = 0;
    constexpr int no_device = 100;
    const int status = reinterpret_cast<int (*)(unsigned)>(dlsym(driver, "cuInit"))(0);
    if (status == success || status == no_device) return status == success;
  }
  // The driver is missing or broken. If the kernel has a GPU all the same, the user must hear why.
  std::error_code absent;
  return std::filesystem::exists("/dev/nvidiactl", absent);
}

bool built_with_cuda() { return LOCKSTEP_WITH_CUDA != 0; }

const CudaModule& load_cuda_module() {
  if (!built_with_cuda()) {
    throw InputError("this build has no CUDA backend; rebuild where CUDA, cuDNN and NCCL are");
  }
  // The program's run path leads to it. It is never unloaded.
  void* module = dlopen("liblockstep_gpu.so", RTLD_NOW);
  if (module == nullptr) {
    throw InputError("cannot load the CUDA backend: {}; put NVIDIA's libraries on LD_LIBRARY_PATH",
                     dlerror());
  }
  return *reinterpret_cast<decltype(&lockstep_cuda_module)>(
      dlsym(module, "lockstep_cuda_module"))();
}

}  // namespace lockstep
