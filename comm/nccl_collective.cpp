#include "comm/nccl_collective.h"

#include <fmt/format.h>
#include <nccl.h>

#include "runtime/cuda/check.h"

namespace lockstep {
namespace {

void check(ncclResult_t status, std::source_location caller = std::source_location::current()) {
  if (status == ncclSuccess) return;
  const std::string complaint =
      fmt::format("{}. {}", ncclGetErrorString(status), ncclGetLastError(nullptr));
  cuda::fail("NCCL", complaint.c_str(), caller);
}

ncclDataType_t type_of(DataType type) {
  if (type == DataType::bfloat16) return ncclBfloat16;
  return type == DataType::float64 ? ncclFloat64 : ncclFloat32;
}

class NcclCollective final : public cuda::StreamCollective {
 public:
  NcclCollective(const std::string& id, int rank, int ranks) {
    ncclUniqueId unique{};
    id.copy(unique.internal, sizeof unique.internal);
    check(ncclCommInitRank(std::out_ptr(communicator_), ranks, unique, rank));
  }

  Launch plan_sum(const Summands& values, cudaStream_t stream) override {
    return [values, stream, communicator = communicator_.get()] {
      check(ncclAllReduce(values.data, values.data, values.count, type_of(values.type), ncclSum,
                          communicator, stream));
    };
  }

  void check_health() override {
    ncclResult_t status = ncclSuccess;
    check(ncclCommGetAsyncError(communicator_.get(), &status));
    check(status);
  }

 private:
  cuda::Owned<ncclComm_t, ncclCommDestroy> communicator_;
};

}  // namespace

int nccl_version() {
  int version = 0;
  check(ncclGetVersion(&version));
  return version;
}

std::string new_nccl_id() {
  ncclUniqueId unique{};
  check(ncclGetUniqueId(&unique));
  return {unique.internal, sizeof unique.internal};
}

std::unique_ptr<cuda::StreamCollective> make_nccl_collective(const std::string& id, int rank,
                                                             int ranks) {
  return std::make_unique<NcclCollective>(id, rank, ranks);
}

}  // namespace lockstep
