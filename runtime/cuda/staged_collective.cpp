#include <atomic>
#include <exception>

#include "runtime/cuda/check.h"
#include "runtime/cuda/stream_collective.h"

namespace lockstep::cuda {
namespace {

class StagedCollective final : public StreamCollective {
 public:
  explicit StagedCollective(Collective& hosts) : hosts_(hosts) {}

  Launch plan_sum(const Summands& values, cudaStream_t stream) override {
    const auto stage = std::make_shared<Stage>();
    const std::size_t bytes = values.count * size_of(values.type);
    check(cudaMallocHost(std::out_ptr(stage->pinned), bytes));
    stage->reduction = hosts_.plan_sum({stage->pinned.get(), values.count, values.type});
    stage->owner = this;
    return [=] {
      void* pinned = stage->pinned.get();
      check(cudaMemcpyAsync(pinned, values.data, bytes, cudaMemcpyDeviceToHost, stream));
      check(cudaLaunchHostFunc(stream, reduce, stage.get()));
      check(cudaMemcpyAsync(values.data, pinned, bytes, cudaMemcpyHostToDevice, stream));
    };
  }

  void check_health() override {
    if (failed_) std::rethrow_exception(failure_);
  }

 private:
  struct Stage {
    Owned<void*, cudaFreeHost> pinned;
    std::unique_ptr<Reduction> reduction;
    StagedCollective* owner = nullptr;
  };

  /// Runs in stream order, and may neither call CUDA nor throw.
  static void CUDART_CB reduce(void* argument) {
    const Stage& stage = *static_cast<Stage*>(argument);
    if (stage.owner->failed_) return;
    try {
      stage.reduction->start();
      stage.reduction->wait();
    } catch (...) {
      stage.owner->failure_ = std::current_exception();
      stage.owner->failed_ = true;
    }
  }

  Collective& hosts_;
  std::exception_ptr failure_;
  std::atomic<bool> failed_ = false;
};

}  // namespace

std::unique_ptr<StreamCollective> make_staged_collective(Collective& hosts) {
  return std::make_unique<StagedCollective>(hosts);
}

}  // namespace lockstep::cuda
