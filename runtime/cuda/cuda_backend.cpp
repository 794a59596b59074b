#include "runtime/cuda/cuda_backend.h"

#include <nvtx3/nvToolsExt.h>

#include <algorithm>
#include <array>
#include <cstring>
#include <thread>
#include <utility>

#include "core/error.h"
#include "core/text.h"
#include "runtime/cuda/check.h"
#include "runtime/cuda/kernels.h"
#include "runtime/cuda/products.h"

namespace lockstep::cuda {
namespace {

class Streams {
 public:
  Streams() {
    int low = 0;
    int high = 0;
    check(cudaDeviceGetStreamPriorityRange(&low, &high));
    for (std::size_t i = 0; i < lane_count; ++i) {
      // A reduction must not queue behind the backward kernels that are meant to hide it.
      const int priority = static_cast<Lane>(i) == Lane::communication ? high : low;
      check(
          cudaStreamCreateWithPriority(std::out_ptr(streams_[i]), cudaStreamNonBlocking, priority));
    }
  }

  cudaStream_t operator[](Lane lane) const { return streams_[static_cast<int>(lane)].get(); }

 private:
  std::array<Owned<cudaStream_t, cudaStreamDestroy>, lane_count> streams_;
};

class CudaEvent final : public Event {
 public:
  CudaEvent(const Streams& streams, StreamCollective* collective)
      : streams_(streams), collective_(collective) {
    check(cudaEventCreateWithFlags(std::out_ptr(event_), cudaEventDisableTiming));
  }

  void record(Lane lane) override { check(cudaEventRecord(event_.get(), streams_[lane])); }
  void block(Lane lane) override { check(cudaStreamWaitEvent(streams_[lane], event_.get(), 0)); }

  /// Polls, because a blocking wait would never return from a failed collective.
  void wait() override {
    cudaError_t status = cudaErrorNotReady;
    while (status == cudaErrorNotReady) {
      std::this_thread::yield();
      status = cudaEventQuery(event_.get());
      if (collective_ != nullptr) collective_->check_health();
    }
    check(status);
  }

 private:
  const Streams& streams_;
  StreamCollective* collective_;
  Owned<cudaEvent_t, cudaEventDestroy> event_;
};

class CudaBackend final : public Backend {
 public:
  explicit CudaBackend(std::unique_ptr<StreamCollective> collective)
      : collective_(std::move(collective)) {
    check(cudaGetDevice(&device_));
    check(cudaGetDeviceProperties(&properties_, device_));
    check_kernels_fit_device();
  }

  std::string description() const override {
    return fmt::format("cuda:{} ({})", device_, properties_.name);
  }

  bool synchronous() const override { return false; }

  std::optional<std::string> shortfall(Precision precision) const override {
    constexpr int ampere = 8;
    if (properties_.major >= ampere) return std::nullopt;
    if (precision == Precision::bf16) {
      throw InputError("{} has no bf16, which came with Ampere; choose the precision fp16",
                       description());
    }
    if (precision != Precision::tf32) return std::nullopt;
    return description() + " has no tf32, which came with Ampere, so products are in full fp32";
  }

  std::optional<std::size_t> free_bytes() const override {
    std::size_t free = 0;
    std::size_t total = 0;
    check(cudaMemGetInfo(&free, &total));
    return free;
  }

  Memory allocate(std::size_t bytes) override {
    void* address = nullptr;
    const cudaError_t status = cudaMalloc(&address, std::max(bytes, alignment));
    if (status == cudaErrorMemoryAllocation) {
      cudaGetLastError();
      throw Failure("the GPU has no room for {} more; lower solver.batch_size or use more ranks",
                    format_bytes(bytes));
    }
    check(status);
    Memory memory(static_cast<std::byte*>(address), [](std::byte* any) { cudaFree(any); });
    // Waited for, since any lane may be the first to use it.
    check(cudaMemsetAsync(address, 0, bytes, streams_[Lane::input]));
    check(cudaStreamSynchronize(streams_[Lane::input]));
    return memory;
  }

  Memory allocate_host(std::size_t bytes) override {
    void* address = nullptr;
    check(cudaMallocHost(&address, std::max(bytes, alignment)));
    std::memset(address, 0, bytes);
    return {static_cast<std::byte*>(address), [](std::byte* any) { cudaFreeHost(any); }};
  }

  void copy(void* to, const void* from, std::size_t bytes, Lane lane) override {
    check(cudaMemcpyAsync(to, from, bytes, cudaMemcpyDefault, streams_[lane]));
  }

  std::unique_ptr<Event> make_event() override {
    return std::make_unique<CudaEvent>(streams_, collective_.get());
  }

  Kernel prepare(const Op& op, Lane lane) override {
    cudaStream_t stream = streams_[lane];
    const auto* reduce = std::get_if<Allreduce>(&op);
    if (reduce == nullptr) return products_.prepare(op, stream);
    return {0, [this, values = reduce->values, stream](const Addresses& at) {
              return collective_->plan_sum({at.of(values), values.count(), values.type}, stream);
            }};
  }

  Alternatives alternatives(const Op& op, Lane lane) override {
    Alternatives all = products_.alternatives(op, streams_[lane]);
    static const std::string versions = library_versions();
    all.problem = fmt::format("{}; {}; {}", properties_.name, versions, all.problem);
    return all;
  }

  double time(const Launch& work, Lane lane) override {
    std::array<Owned<cudaEvent_t, cudaEventDestroy>, 2> marks;
    for (auto& mark : marks) check(cudaEventCreate(std::out_ptr(mark)));
    check(cudaEventRecord(marks[0].get(), streams_[lane]));
    work();
    check(cudaEventRecord(marks[1].get(), streams_[lane]));
    const auto done = make_event();
    done->record(lane);
    done->wait();
    float milliseconds = 0;
    check(cudaEventElapsedTime(&milliseconds, marks[0].get(), marks[1].get()));
    return milliseconds / 1e3;
  }

  Launch named(const std::string& name, Launch work) override {
    return [name, work] {
      nvtxRangePushA(name.c_str());
      work();
      nvtxRangePop();
    };
  }

  Launch capture(Launch step, Lane lane, bool warm_up) override {
    // The libraries load kernels and NCCL connects on first use, which a capture forbids.
    if (warm_up) time(step, lane);

    cudaStream_t stream = streams_[lane];
    Owned<cudaGraph_t, cudaGraphDestroy> graph;
    // Thread-local, so that calls from other threads, such as MPI's, cannot spoil it.
    check(cudaStreamBeginCapture(stream, cudaStreamCaptureModeThreadLocal));
    try {
      step();
    } catch (...) {
      cudaStreamEndCapture(stream, std::out_ptr(graph));
      cudaGetLastError();  // Clears it, since a tuner goes on to other candidates.
      throw;
    }
    check(cudaStreamEndCapture(stream, std::out_ptr(graph)));

    const auto runnable = std::make_shared<Owned<cudaGraphExec_t, cudaGraphExecDestroy>>();
    check(cudaGraphInstantiateWithFlags(std::out_ptr(*runnable), graph.get(),
                                        cudaGraphInstantiateFlagUseNodePriority));
    return named("step", [runnable, stream] { check(cudaGraphLaunch(runnable->get(), stream)); });
  }

 private:
  int device_ = 0;
  cudaDeviceProp properties_{};
  Streams streams_;
  Products products_;
  std::unique_ptr<StreamCollective> collective_;
};

}  // namespace

std::string library_versions() {
  int driver = 0;
  int runtime = 0;
  check(cudaDriverGetVersion(&driver));
  check(cudaRuntimeGetVersion(&runtime));
  return fmt::format("CUDA driver {}, runtime {}; cuBLASLt {}; cuDNN {}", driver, runtime,
                     cublasLtGetVersion(), Cudnn::version());
}

std::unique_ptr<Backend> make_cuda_backend(std::unique_ptr<StreamCollective> collective) {
  return std::make_unique<CudaBackend>(std::move(collective));
}

}  // namespace lockstep::cuda
