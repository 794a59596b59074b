#include "comm/mpi/collective.h"

#include <array>
#include <chrono>
#include <condition_variable>
#include <mutex>
#include <thread>
#include <utility>

#include "core/error.h"

// Open MPI 4 has persistent collectives under their name from before the standard.
#if defined(OMPI_MAJOR_VERSION) && OMPI_MAJOR_VERSION < 5
#include <mpi-ext.h>
#define MPI_Allreduce_init MPIX_Allreduce_init
#endif

namespace lockstep {
namespace {

// NOLINTNEXTLINE(readability-non-const-parameter): MPI's signature.
void add_bfloat16(void* terms, void* sums, int* count, MPI_Datatype* /*type*/) {
  const Array term{terms, DataType::bfloat16};
  const Array sum{sums, DataType::bfloat16};
  for (Index i = 0, size = *count; i < size; ++i) sum.set(i, sum[i] + term[i]);
}

/// MPI moves a sum along only within its own calls, and the caller may make none for a whole layer.
class Mover {
 public:
  explicit Mover(MPI_Comm ranks)
      : thread_([this, ranks](const std::stop_token& stop) { run(stop, ranks); }) {}

  void count_sums(int change) {
    const std::scoped_lock lock(mutex_);
    sums_ += change;
    wanted_.notify_one();
  }

 private:
  void run(const std::stop_token& stop, MPI_Comm ranks) {
    std::unique_lock lock(mutex_);
    while (wanted_.wait(lock, stop, [this] { return sums_ > 0; }) && !stop.stop_requested()) {
      lock.unlock();
      std::this_thread::sleep_for(std::chrono::milliseconds(1));
      int found = 0;
      MPI_Iprobe(MPI_ANY_SOURCE, MPI_ANY_TAG, ranks, &found, MPI_STATUS_IGNORE);
      lock.lock();
    }
  }

  std::mutex mutex_;
  std::condition_variable_any wanted_;
  int sums_ = 0;
  std::jthread thread_;
};

/// A persistent request: MPI builds the schedule and its buffers once.
class MpiSum final : public Reduction {
 public:
  MpiSum(const Summands& values, MPI_Comm ranks, Mover& mover) : mover_(mover) {
    if (!std::in_range<int>(values.count)) {
      throw InputError("a layer has {} parameters, more than MPI can reduce", values.count);
    }
    MPI_Datatype type = values.type == DataType::float64 ? MPI_DOUBLE : MPI_FLOAT;
    if (values.type == DataType::bfloat16) {
      type = MPI_UINT16_T;
      check_mpi(MPI_Op_create(add_bfloat16, 1, &add_));
    }
    check_mpi(MPI_Allreduce_init(MPI_IN_PLACE, values.data, static_cast<int>(values.count), type,
                                 add_, ranks, MPI_INFO_NULL, &request_));
  }
  MpiSum(const MpiSum&) = delete;
  MpiSum& operator=(const MpiSum&) = delete;
  ~MpiSum() override {
    MPI_Request_free(&request_);
    if (add_ != MPI_SUM) MPI_Op_free(&add_);
  }

  void start() override {
    check_mpi(MPI_Start(&request_));
    set_under_way(true);
  }

  void progress() override {
    int done = 0;
    check_mpi(MPI_Test(&request_, &done, MPI_STATUS_IGNORE));
    set_under_way(done == 0);
  }

  void wait() override {
    check_mpi(MPI_Wait(&request_, MPI_STATUS_IGNORE));
    set_under_way(false);
  }

 private:
  void set_under_way(bool now) {
    if (std::exchange(under_way_, now) != now) mover_.count_sums(now ? 1 : -1);
  }

  Mover& mover_;
  bool under_way_ = false;
  MPI_Op add_ = MPI_SUM;
  MPI_Request request_ = MPI_REQUEST_NULL;
};

class MpiCollective final : public Collective {
 public:
  explicit MpiCollective(MPI_Comm ranks) { check_mpi(MPI_Comm_dup(ranks, &ranks_)); }
  MpiCollective(const MpiCollective&) = delete;
  MpiCollective& operator=(const MpiCollective&) = delete;
  ~MpiCollective() override {
    mover_.reset();
    MPI_Comm_free(&ranks_);
  }

  std::unique_ptr<Reduction> plan_sum(const Summands& values) override {
    if (!mover_) mover_ = std::make_unique<Mover>(ranks_);
    return std::make_unique<MpiSum>(values, ranks_, *mover_);
  }

 private:
  MPI_Comm ranks_ = MPI_COMM_NULL;
  std::unique_ptr<Mover> mover_;
};

}  // namespace

void check_mpi(int status) {
  if (status == MPI_SUCCESS) return;
  std::array<char, MPI_MAX_ERROR_STRING> text{};
  int length = 0;
  MPI_Error_string(status, text.data(), &length);
  throw Failure("MPI: {}", text.data());
}

std::unique_ptr<Collective> make_mpi_collective(MPI_Comm ranks) {
  return std::make_unique<MpiCollective>(ranks);
}

}  // namespace lockstep
