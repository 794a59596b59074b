#include "runtime/cpu/cpu_backend.h"

#include <hwy/targets.h>
#include <omp.h>
#include <sys/mman.h>

#include <algorithm>
#include <cerrno>
#include <cstdint>
#include <cstring>
#include <vector>

#include "core/error.h"
#include "core/stopwatch.h"
#include "core/text.h"
#include "runtime/cpu/onednn.h"

#ifdef __x86_64__
#include <pmmintrin.h>
#endif

namespace lockstep {
namespace {

/// The velocity of an idle weight decays into denormals, which cost a hundred cycles each.
void flush_denormals() {
#ifdef __x86_64__
#pragma omp parallel
  _mm_setcsr(_mm_getcsr() | _MM_FLUSH_ZERO_ON | _MM_DENORMALS_ZERO_ON);
#endif
}

/// The only work that outlives its launch on a CPU: reductions, which move along between ops.
class Transfers {
 public:
  std::size_t started() const { return finished_ + pending_.size(); }

  void start(Reduction& reduction) {
    reduction.start();
    pending_.push_back(&reduction);
    progress();
  }

  void progress() {
    for (Reduction* reduction : pending_) reduction->progress();
  }

  void finish(std::size_t count) {
    for (; finished_ < count; ++finished_) {
      pending_.front()->wait();
      pending_.erase(pending_.begin());
    }
  }

 private:
  std::vector<Reduction*> pending_;
  std::size_t finished_ = 0;
};

class CpuEvent final : public Event {
 public:
  explicit CpuEvent(Transfers& transfers) : transfers_(transfers) {}

  void record(Lane lane) override {
    behind_ = lane == Lane::communication ? transfers_.started() : 0;
  }
  void block(Lane /*lane*/) override { wait(); }
  void wait() override { transfers_.finish(behind_); }

 private:
  Transfers& transfers_;
  std::size_t behind_ = 0;
};

class CpuBackend final : public Backend {
 public:
  CpuBackend(int threads, Collective* collective) : threads_(threads), collective_(collective) {
    omp_set_dynamic(0);
    omp_set_max_active_levels(1);
    omp_set_num_threads(threads);
    flush_denormals();
  }

  std::string description() const override {
    const std::int64_t targets = hwy::SupportedTargets() & HWY_TARGETS;
    const std::string best = hwy::TargetName(targets & -targets);
    return fmt::format("cpu ({}, {})", counted(threads_, "thread"),
                       best == "AVX3" ? "AVX-512" : best);
  }

  int threads() const override { return threads_; }
  bool synchronous() const override { return true; }

  std::optional<std::string> shortfall(Precision precision) const override {
    if (precision == Precision::tf32) return "CPUs have no tf32, so products are in full fp32";
    if (cpu::multiplies(activation_type(precision))) return std::nullopt;
    return fmt::format(
        "{}, so activations are stored in it but multiplied in fp32, which is no faster than fp32",
        precision == Precision::bf16 ? "this CPU has no bf16 instructions"
                                     : "fp16 is fast only on a GPU");
  }

  std::optional<std::size_t> free_bytes() const override { return std::nullopt; }

  Memory allocate(std::size_t bytes) override {
    // Huge pages spare the TLB, but only whole, aligned ones are given.
    constexpr std::size_t huge_page = 2 << 20;
    const std::size_t page = bytes >= huge_page / 2 ? huge_page : alignment;
    const std::size_t mapped = round_up(bytes, page) + page;
    void* base = mmap(nullptr, mapped, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (base == MAP_FAILED) {
      throw Failure("cannot allocate {}: {}; lower solver.batch_size or use more ranks",
                    format_bytes(bytes), std::strerror(errno));
    }
    if (page == huge_page) madvise(base, mapped, MADV_HUGEPAGE);
    void* start = base;
    std::size_t space = mapped;
    return {static_cast<std::byte*>(std::align(page, bytes, start, space)),
            [=](std::byte*) { munmap(base, mapped); }};
  }

  Memory allocate_host(std::size_t bytes) override { return allocate(bytes); }

  void copy(void* to, const void* from, std::size_t bytes, Lane /*lane*/) override {
    std::memcpy(to, from, bytes);
  }

  std::unique_ptr<Event> make_event() override { return std::make_unique<CpuEvent>(transfers_); }

  Kernel prepare(const Op& op, Lane lane) override {
    return std::visit([&](const auto& any) { return this->prepare_op(any, lane); }, op);
  }

  std::size_t packed_bytes(const ConvForward& op) override { return cpu::packed_bytes(op); }

  /// Memory that changes hands must move between the cores' caches, which costs more than its
  /// reuse gains while all of it fits the last of them.
  std::size_t unshared_bytes() const override { return threads_ > 1 ? 40 << 20 : 0; }

  Launch capture(Launch step, Lane /*lane*/, bool /*warm_up*/) override { return step; }

  double time(const Launch& work, Lane /*lane*/) override {
    const Stopwatch watch;
    work();
    transfers_.finish(transfers_.started());
    return watch.seconds();
  }

 private:
  template <class ComputeOp>
  Kernel prepare_op(const ComputeOp& op, Lane lane) {
    const Kernel kernel = cpu::prepare(op);
    return {kernel.workspace_bytes,
            [this, lane, bind = kernel.bind](const Addresses& at) -> Launch {
              return [this, lane, launch = bind(at)] {
                if (lane == Lane::communication) transfers_.finish(transfers_.started());
                launch();
                transfers_.progress();
              };
            },
            kernel.scratch_bytes};
  }

  Kernel prepare_op(const Allreduce& op, Lane /*lane*/) {
    return {0, [this, op](const Addresses& at) -> Launch {
              const std::shared_ptr<Reduction> reduction =
                  collective_->plan_sum({at.of(op.values), op.values.count(), op.values.type});
              return [this, reduction] { transfers_.start(*reduction); };
            }};
  }

  int threads_;
  Collective* collective_;
  Transfers transfers_;
};

}  // namespace

std::string cpu_libraries() {
  const dnnl::version_t& version = *dnnl::version();
  return fmt::format("oneDNN {}.{}.{}", version.major, version.minor, version.patch);
}

std::unique_ptr<Backend> make_cpu_backend(int threads, Collective* collective) {
  // oneDNN hangs, or leaves work undone, if it gets fewer threads than it planned for.
  return std::make_unique<CpuBackend>(std::min(threads, omp_get_thread_limit()), collective);
}

}  // namespace lockstep
