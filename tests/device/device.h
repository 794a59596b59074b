#pragma once

#include <cstdlib>
#include <string>

#include "comm/cuda_module.h"
#include "runtime/cpu/cpu_backend.h"

// The tests in this folder are the GPU check. They run on the device that LOCKSTEP_TEST_DEVICE
// names, cpu or cuda, so CI runs the same cases on a CPU.
namespace lockstep::test {

inline std::string device_name() {
  const char* name = std::getenv("LOCKSTEP_TEST_DEVICE");
  return name != nullptr ? name : "cpu";
}

inline bool on_gpu() { return device_name() == "cuda"; }

inline std::unique_ptr<Backend> open_backend(Collective* collective = nullptr) {
  if (!on_gpu()) return make_cpu_backend(2, collective);
  return load_cuda_module().open(0, {.through_hosts = collective});
}

}  // namespace lockstep::test
