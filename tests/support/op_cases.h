#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "runtime/backend.h"

// One table of cases serves the CPU, the GPU, the GPU's kernels on the host, and cuDNN's planner.
// To cover a new op, add a family to op_cases.cpp and its fp64 form to reference.cpp.
namespace lockstep::test {

struct OpCase {
  enum class Holds : std::uint8_t { floats, bits, cells, scores, solver };
  struct Output {
    View view;
    Holds holds;
    DataType rounding;  ///< The narrowest type that its values pass through.
  };

  std::string name;
  Program program{};  ///< Every buffer is persistent, and starts with its input or with NaNs.
  std::vector<Output> outputs{};
};

/// A name such as "matmul_bf16" is a family in another precision than fp32. With `on_cpu`, also
/// those of the ops that only a CPU has.
std::vector<std::string> op_families(bool on_cpu = false);
std::vector<OpCase> op_cases(const std::string& family);

}  // namespace lockstep::test
