#pragma once

#include <cuda_runtime_api.h>

#include <memory>
#include <source_location>
#include <type_traits>

namespace lockstep::cuda {

/// Throws a Failure that names `library`, its complaint and the calling function.
[[noreturn]] void fail(const char* library, const char* complaint, std::source_location caller);

void check(cudaError_t status, std::source_location caller = std::source_location::current());

template <auto destroy>
struct Destroy {
  template <class Handle>
  void operator()(Handle handle) const {
    destroy(handle);
  }
};

/// Owns a handle of one of NVIDIA's C interfaces.
template <class Handle, auto destroy>
using Owned = std::unique_ptr<std::remove_pointer_t<Handle>, Destroy<destroy>>;

}  // namespace lockstep::cuda
