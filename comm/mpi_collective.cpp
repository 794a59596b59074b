#include "comm/mpi_collective.h"

#include <array>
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

/// A persistent request: MPI builds the schedule and its buffers once.
class MpiSum final : public Reduction {
 public:
  MpiSum(const Summands& values, MPI_Comm ranks) {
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

  void start() override { check_mpi(MPI_Start(&request_)); }

  void progress() override {
    int done = 0;
    check_mpi(MPI_Test(&request_, &done, MPI_STATUS_IGNORE));
  }

  void wait() override {
    const WaitForRanks waiting;
    check_mpi(MPI_Wait(&request_, MPI_STATUS_IGNORE));
  }

 private:
  MPI_Op add_ = MPI_SUM;
  MPI_Request request_ = MPI_REQUEST_NULL;
};

class MpiCollective final : public Collective {
 public:
  explicit MpiCollective(MPI_Comm ranks) { check_mpi(MPI_Comm_dup(ranks, &ranks_)); }
  MpiCollective(const MpiCollective&) = delete;
  MpiCollective& operator=(const MpiCollective&) = delete;
  ~MpiCollective() override { MPI_Comm_free(&ranks_); }

  std::unique_ptr<Reduction> plan_sum(const Summands& values) override {
    return std::make_unique<MpiSum>(values, ranks_);
  }

 private:
  MPI_Comm ranks_ = MPI_COMM_NULL;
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
