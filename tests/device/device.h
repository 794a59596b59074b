#pragma once

#include <cstdlib>
#include <string>

// The tests in this folder are the GPU check. They run on the device that LOCKSTEP_TEST_DEVICE
// names, cpu or cuda, so CI runs the same cases on a CPU.
namespace lockstep::test {

inline std::string device_name() {
  const char* name = std::getenv("LOCKSTEP_TEST_DEVICE");
  return name != nullptr ? name : "cpu";
}

inline bool on_gpu() { return device_name() == "cuda"; }

}  // namespace lockstep::test
