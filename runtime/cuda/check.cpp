#include "runtime/cuda/check.h"

#include "core/error.h"
#include "core/files.h"

namespace lockstep::cuda {

void fail(const char* library, const char* complaint, std::source_location caller) {
  throw Failure("{}: {} (at {}:{})", library, complaint,
                Path(caller.file_name()).filename().string(), caller.line());
}

void check(cudaError_t status, std::source_location caller) {
  if (status != cudaSuccess) fail("CUDA", cudaGetErrorString(status), caller);
}

}  // namespace lockstep::cuda
