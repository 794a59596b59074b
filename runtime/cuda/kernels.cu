#include <stdexcept>
#include <type_traits>
#include <variant>

#include "runtime/cuda/check.h"
#include "runtime/cuda/kernels.h"
#include "runtime/cuda/lowering.h"

namespace lockstep::cuda {
namespace {

/// The blocks that a multiprocessor must have registers for.
template <class Body>
constexpr int resident = 1;
template <class Body>
  requires(Body::resident > 1)
constexpr int resident<Body> = Body::resident;

template <class Body>
__global__ void __launch_bounds__(Grid::threads, resident<Body>) run_grid(Grid grid, Body body) {
  grid.run_thread(blockIdx.x, threadIdx.x, body);
}

template <class Body>
__global__ void __launch_bounds__(Grid::threads, 1) run_blocks(Body body) {
  __shared__ typename Body::Shared shared;
  body.gather(blockIdx.x, static_cast<int>(threadIdx.x), shared);
  __syncthreads();
  body.finish(blockIdx.x, static_cast<int>(threadIdx.x), shared);
}

struct StreamLauncher {
  cudaStream_t stream;

  template <class Body>
  void operator()(Grid grid, Body body) const {
    void* arguments[] = {&grid, &body};
    check(cudaLaunchKernel(run_grid<Body>, dim3(static_cast<unsigned>(grid.blocks())),
                           dim3(Grid::threads), arguments, 0, stream));
  }

  template <class Body>
  void operator()(Blocks blocks, Body body) const {
    void* arguments[] = {&body};
    check(cudaLaunchKernel(run_blocks<Body>, dim3(static_cast<unsigned>(blocks.count)),
                           dim3(Grid::threads), arguments, 0, stream));
  }
};

}  // namespace

Kernel prepare_own_kernels(const Op& op, cudaStream_t stream) {
  const Lowering lower(StreamLauncher{stream});
  return std::visit(
      [&](const auto& any) -> Kernel {
        if constexpr (std::is_invocable_v<decltype(lower), decltype(any)>) {
          return lower(any);
        } else {
          throw std::logic_error("this op belongs to one of NVIDIA's libraries");
        }
      },
      op);
}

void check_kernels_fit_device() {
  cudaFuncAttributes attributes{};
  check(cudaFuncGetAttributes(&attributes, run_grid<AddBody<Narrow>>));
}

}  // namespace lockstep::cuda
