#include <algorithm>
#include <array>
#include <cstdlib>
#include <numeric>

#include "comm/communicator.h"
#include "comm/mpi/collective.h"
#include "comm/mpi/shared_collective.h"
#include "core/error.h"

namespace lockstep {
namespace {

/// Open MPI's settings, unless the user's environment has its own.
void choose_mpi_defaults() {
  // Probing the libfabric BTL costs over a second. On a single node TCP would only open ports.
  const char* ranks = std::getenv("OMPI_COMM_WORLD_SIZE");
  const char* local_ranks = std::getenv("OMPI_COMM_WORLD_LOCAL_SIZE");
  const bool one_node =
      ranks != nullptr && local_ranks != nullptr && std::string(ranks) == local_ranks;
  setenv("OMPI_MCA_btl", one_node ? "^ofi,tcp" : "^ofi", 0);
  // The only windows are of shared memory, and asking UCX for one prints an error.
  setenv("OMPI_MCA_osc", "sm", 0);
  // Reduce-scatter then gather: half the traffic of the default tree.
  setenv("OMPI_MCA_coll_libnbc_iallreduce_algorithm", "3", 0);
}

class MpiRequest final : public Request {
 public:
  /// `start` fills in the handle.
  template <class Start>
  explicit MpiRequest(const Start& start) {
    check_mpi(start(&handle_));
  }

  bool done() override {
    int is_done = 0;
    check_mpi(MPI_Test(&handle_, &is_done, MPI_STATUS_IGNORE));
    return is_done != 0;
  }

  void wait() override { check_mpi(MPI_Wait(&handle_, MPI_STATUS_IGNORE)); }

 private:
  MPI_Request handle_ = MPI_REQUEST_NULL;
};

class MpiCommunicator final : public Communicator {
 public:
  /// `make` fills in the handle.
  template <class Make>
  explicit MpiCommunicator(const Make& make) {
    check_mpi(make(&ranks_));
    check_mpi(MPI_Comm_rank(ranks_, &rank_));
    check_mpi(MPI_Comm_size(ranks_, &size_));
  }
  MpiCommunicator(const MpiCommunicator&) = delete;
  MpiCommunicator& operator=(const MpiCommunicator&) = delete;
  ~MpiCommunicator() override {
    ranks_ == MPI_COMM_WORLD ? MPI_Finalize() : MPI_Comm_free(&ranks_);
  }

  int rank() const override { return rank_; }
  int size() const override { return size_; }

  std::unique_ptr<Communicator> copy() const override {
    return std::make_unique<MpiCommunicator>(
        [&](MPI_Comm* to) { return MPI_Comm_dup(ranks_, to); });
  }

  std::unique_ptr<Communicator> split(int group) const override {
    return std::make_unique<MpiCommunicator>(
        [&](MPI_Comm* to) { return MPI_Comm_split(ranks_, group, rank_, to); });
  }

  std::unique_ptr<Communicator> on_node() const override {
    return std::make_unique<MpiCommunicator>([&](MPI_Comm* to) {
      return MPI_Comm_split_type(ranks_, MPI_COMM_TYPE_SHARED, rank_, MPI_INFO_NULL, to);
    });
  }

  std::unique_ptr<Collective> make_collective(bool on_one_node) const override {
    std::unique_ptr<Collective> by_messages = make_mpi_collective(ranks_);
    if (size_ == 1 || !on_one_node) return by_messages;
    return make_shared_collective(ranks_, std::move(by_messages));
  }

  void sum(std::span<double> values) const override {
    check_mpi(
        MPI_Allreduce(MPI_IN_PLACE, values.data(), count_of(values), MPI_DOUBLE, MPI_SUM, ranks_));
  }

  void broadcast(Bytes bytes) const override {
    constexpr std::size_t most = 1 << 30;  // MPI counts in ints.
    for (std::size_t done = 0; done < bytes.size(); done += most) {
      const Bytes part = bytes.subspan(done, std::min(most, bytes.size() - done));
      check_mpi(MPI_Bcast(part.data(), count_of(part), MPI_BYTE, 0, ranks_));
    }
  }

  std::vector<std::string> gather(const std::string& text) const override {
    const int own = count_of(text);
    std::vector<int> sizes(size_);
    check_mpi(MPI_Allgather(&own, 1, MPI_INT, sizes.data(), 1, MPI_INT, ranks_));
    std::vector<int> offsets(size_ + 1);
    std::partial_sum(sizes.begin(), sizes.end(), offsets.begin() + 1);
    std::string joined(offsets.back(), '\0');
    check_mpi(MPI_Allgatherv(text.data(), own, MPI_CHAR, joined.data(), sizes.data(),
                             offsets.data(), MPI_CHAR, ranks_));
    std::vector<std::string> texts(size_);
    for (int i = 0; i < size_; ++i) texts[i] = joined.substr(offsets[i], sizes[i]);
    return texts;
  }

  std::unique_ptr<Request> start_barrier() const override {
    return std::make_unique<MpiRequest>(
        [&](MPI_Request* out) { return MPI_Ibarrier(ranks_, out); });
  }

  std::unique_ptr<Request> start_send(int to, int tag, Bytes bytes) const override {
    return std::make_unique<MpiRequest>([&](MPI_Request* out) {
      return MPI_Isend(bytes.data(), count_of(bytes), MPI_BYTE, to, tag, ranks_, out);
    });
  }

  std::unique_ptr<Request> start_receive(int from, int tag, Bytes bytes) const override {
    return std::make_unique<MpiRequest>([&](MPI_Request* out) {
      return MPI_Irecv(bytes.data(), count_of(bytes), MPI_BYTE, from, tag, ranks_, out);
    });
  }

  std::optional<int> sender(int tag) const override {
    int found = 0;
    MPI_Status status;
    check_mpi(MPI_Iprobe(MPI_ANY_SOURCE, tag, ranks_, &found, &status));
    return found != 0 ? std::optional(status.MPI_SOURCE) : std::nullopt;
  }

  void abort(int status) const override { MPI_Abort(MPI_COMM_WORLD, status); }

 private:
  static int count_of(const auto& range) { return static_cast<int>(range.size()); }

  MPI_Comm ranks_ = MPI_COMM_NULL;
  int rank_ = 0;
  int size_ = 1;
};

class Module final : public MpiModule {
 public:
  std::string library() const override {
    std::array<char, MPI_MAX_LIBRARY_VERSION_STRING> text{};
    int length = 0;
    check_mpi(MPI_Get_library_version(text.data(), &length));
    const std::string all = text.data();
    return all.substr(0, all.find_first_of(",\n"));
  }

  std::unique_ptr<Communicator> join_job() const override {
    choose_mpi_defaults();
    int threading = 0;
    check_mpi(MPI_Init_thread(nullptr, nullptr, MPI_THREAD_MULTIPLE, &threading));
    if (threading < MPI_THREAD_MULTIPLE) throw Failure("this MPI lacks MPI_THREAD_MULTIPLE");
    return std::make_unique<MpiCommunicator>([](MPI_Comm* all) {
      *all = MPI_COMM_WORLD;
      return MPI_Comm_set_errhandler(*all, MPI_ERRORS_RETURN);
    });
  }
};

}  // namespace
}  // namespace lockstep

const lockstep::MpiModule* lockstep_mpi_module() {
  static const lockstep::Module module;
  return &module;
}
