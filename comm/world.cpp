#include "comm/world.h"

#include <fmt/ranges.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <cstdio>
#include <cstdlib>
#include <map>
#include <numeric>
#include <ranges>
#include <thread>

#include "comm/mpi_collective.h"
#include "comm/shared_collective.h"
#include "core/host.h"
#include "core/stopwatch.h"

namespace lockstep {
namespace {

bool has_launcher() {
  // An MPI learns its rank through PMIx or PMI. The last shows an srun that offers neither.
  constexpr std::array marks{"PMIX_RANK", "PMI_RANK", "OMPI_COMM_WORLD_RANK",
                             "SLURM_STEP_NUM_TASKS"};
  return std::ranges::any_of(marks, [](const char* name) { return std::getenv(name) != nullptr; });
}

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

std::vector<std::string> gather_over(MPI_Comm ranks, const std::string& text) {
  const WaitForRanks waiting;
  int count = 0;
  check_mpi(MPI_Comm_size(ranks, &count));
  const auto size = static_cast<int>(text.size());
  std::vector<int> sizes(count);
  check_mpi(MPI_Allgather(&size, 1, MPI_INT, sizes.data(), 1, MPI_INT, ranks));
  std::vector<int> offsets(count + 1);
  std::partial_sum(sizes.begin(), sizes.end(), offsets.begin() + 1);
  std::string joined(offsets.back(), '\0');
  check_mpi(MPI_Allgatherv(text.data(), size, MPI_CHAR, joined.data(), sizes.data(), offsets.data(),
                           MPI_CHAR, ranks));
  std::vector<std::string> texts(count);
  for (int i = 0; i < count; ++i) texts[i] = joined.substr(offsets[i], sizes[i]);
  return texts;
}

}  // namespace

World::World() : hosts_{host_name()} {
  if (!has_launcher()) return;
  choose_mpi_defaults();
  int threading = 0;
  check_mpi(MPI_Init_thread(nullptr, nullptr, MPI_THREAD_MULTIPLE, &threading));
  if (threading < MPI_THREAD_MULTIPLE) throw Failure("this MPI lacks MPI_THREAD_MULTIPLE");
  mpi_ = std::make_unique<Mpi>();
  check_mpi(MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN));
  join();
  check_mpi(MPI_Comm_rank(mpi_->node, &local_rank_));
}

World::World(const World& whole, int group) : local_rank_(whole.local_rank_), hosts_{host_name()} {
  if (!whole.launched()) return;
  mpi_ = std::make_unique<Mpi>();
  check_mpi(MPI_Comm_split(whole.mpi_->ranks, group, whole.rank_, &mpi_->ranks));
  join();
}

void World::join() {
  check_mpi(MPI_Comm_rank(mpi_->ranks, &rank_));
  check_mpi(MPI_Comm_size(mpi_->ranks, &size_));
  check_mpi(
      MPI_Comm_split_type(mpi_->ranks, MPI_COMM_TYPE_SHARED, rank_, MPI_INFO_NULL, &mpi_->node));
  mpi_->collective = make_mpi_collective(mpi_->ranks);
  int node_ranks = 0;
  check_mpi(MPI_Comm_size(mpi_->node, &node_ranks));
  if (size_ > 1 && node_ranks == size_) {
    mpi_->collective = make_shared_collective(mpi_->node, std::move(mpi_->collective));
  }
  hosts_ = gather(host_name());
  int own = 0;
  check_mpi(MPI_Comm_rank(MPI_COMM_WORLD, &own));
  job_ranks_.resize(size_);
  check_mpi(MPI_Allgather(&own, 1, MPI_INT, job_ranks_.data(), 1, MPI_INT, mpi_->ranks));
}

World::~World() {
  if (!mpi_) return;
  // A launcher ends the job when one rank exits with an error, so none leaves before rank 0 has
  // reported it.
  MPI_Barrier(mpi_->ranks);
  mpi_->collective.reset();
  MPI_Comm_free(&mpi_->node);
  if (mpi_->ranks == MPI_COMM_WORLD) {
    MPI_Finalize();
  } else {
    MPI_Comm_free(&mpi_->ranks);
  }
}

std::string World::identity(int rank) const {
  return fmt::format("rank {} on {}", job_rank(rank), host(rank));
}

std::string World::library() {
  std::array<char, MPI_MAX_LIBRARY_VERSION_STRING> text{};
  int length = 0;
  check_mpi(MPI_Get_library_version(text.data(), &length));
  const std::string all = text.data();
  return all.substr(0, all.find_first_of(",\n"));
}

double World::seconds_waited() { return WaitForRanks::seconds(); }

void World::check_launcher() const {
  // The innermost launcher comes first: mpirun may itself run inside a SLURM step.
  for (const char* name : {"OMPI_COMM_WORLD_SIZE", "PMI_SIZE", "SLURM_STEP_NUM_TASKS"}) {
    const char* tasks = std::getenv(name);
    if (tasks == nullptr) continue;
    if (tasks == std::to_string(size_)) return;
    throw InputError(
        "the launcher started {} tasks ({}), but MPI joined {}; use the mpirun of the MPI that "
        "Lockstep was built with, or srun --mpi=pmix",
        tasks, name, size_);
  }
}

void World::sum(std::span<double> values) const {
  if (size_ == 1) return;
  const WaitForRanks waiting;
  check_mpi(MPI_Allreduce(MPI_IN_PLACE, values.data(), static_cast<int>(values.size()), MPI_DOUBLE,
                          MPI_SUM, mpi_->ranks));
}

bool World::all(bool own) const {
  std::array dissent{own ? 0.0 : 1.0};
  sum(dissent);
  return dissent[0] == 0;
}

void World::broadcast(std::span<std::byte> bytes) const {
  constexpr std::size_t most = 1 << 30;  // MPI counts in ints.
  const WaitForRanks waiting;
  for (std::size_t done = 0; size_ > 1 && done < bytes.size(); done += most) {
    const auto count = static_cast<int>(std::min(most, bytes.size() - done));
    check_mpi(MPI_Bcast(bytes.data() + done, count, MPI_BYTE, 0, mpi_->ranks));
  }
}

void World::broadcast(std::string& text) const {
  std::array size{text.size()};
  broadcast(std::as_writable_bytes(std::span(size)));
  text.resize(size[0]);
  broadcast(std::as_writable_bytes(std::span(text)));
}

std::vector<std::string> World::gather(const std::string& text) const {
  return size_ == 1 ? std::vector{text} : gather_over(mpi_->ranks, text);
}

std::vector<std::string> World::gather_on_node(const std::string& text) const {
  return size_ == 1 ? std::vector{text} : gather_over(mpi_->node, text);
}

void World::expect_same(const std::string& text, const std::string& what, ExitStatus status) const {
  const std::vector<std::string> texts = gather(text);
  std::map<std::string, int> votes;
  for (const std::string& any : texts) ++votes[any];
  if (votes.size() == 1) return;

  const auto usual =
      std::ranges::max_element(texts, {}, [&](const auto& any) { return votes[any]; });
  std::vector<std::string> others;
  for (int rank = 0; rank < size_; ++rank) {
    if (texts[rank] != *usual) others.push_back(identity(rank));
  }
  throw SharedError(status,
                    fmt::format("{}{} from {} in {}", fmt::join(std::views::take(others, 8), ", "),
                                others.size() > 1 ? " differ" : " differs",
                                identity(static_cast<int>(usual - texts.begin())), what));
}

double World::time_link(int from, int to, std::size_t bytes) const {
  std::array least{rank_ == from ? HUGE_VAL : 0};
  std::vector<std::byte> data(rank_ == from || rank_ == to ? bytes : 0);
  const auto count = static_cast<int>(bytes);
  // The first round also connects.
  for (int round = 0; round < 3 && !data.empty(); ++round) {
    const Stopwatch watch;
    if (rank_ == from) {
      check_mpi(MPI_Send(data.data(), count, MPI_BYTE, to, 0, mpi_->ranks));
      check_mpi(MPI_Recv(nullptr, 0, MPI_BYTE, to, 0, mpi_->ranks, MPI_STATUS_IGNORE));
      least[0] = std::min(least[0], watch.seconds());
    } else {
      check_mpi(MPI_Recv(data.data(), count, MPI_BYTE, from, 0, mpi_->ranks, MPI_STATUS_IGNORE));
      check_mpi(MPI_Send(nullptr, 0, MPI_BYTE, from, 0, mpi_->ranks));
    }
  }
  sum(least);
  return least[0];
}

void World::together(const std::function<void()>& work) const {
  std::string report;  // The exit status as a byte, then the message.
  try {
    work();
  } catch (const std::exception& error) {
    report = static_cast<char>(status_of(error)) + std::string(error.what());
    // Otherwise a file that one node lacks would seem to be there.
    if (rank_ != 0) report += fmt::format(" ({})", identity(rank_));
  }
  if (all(report.empty())) return;
  for (const std::string& any : gather(report)) {
    if (!any.empty()) throw SharedError(static_cast<ExitStatus>(any[0]), any.substr(1));
  }
}

void World::on_first_rank(const std::function<void()>& work) const {
  together([&] {
    if (rank_ == 0) work();
  });
}

void World::abort(const std::exception& error) const {
  abort(status_of(error),
        size_ == 1 ? error.what() : fmt::format("{}: {}", identity(rank_), error.what()));
}

void World::abort(ExitStatus status, const std::string& message) const {
  print_error(message);
  if (mpi_) {
    // Or the launcher's own notice overtakes the error, which it may then never pass on.
    std::this_thread::sleep_for(std::chrono::milliseconds(100));
    alarm(5);  // MPI waits to hear from its launcher, which may be out of reach.
    MPI_Abort(MPI_COMM_WORLD, static_cast<int>(status));
  }
  std::_Exit(static_cast<int>(status));
}

void World::or_abort(const std::function<void()>& work) const {
  try {
    work();
  } catch (const SharedError&) {
    throw;
  } catch (const std::exception& error) {
    abort(error);
  }
}

Collective* World::collective() { return mpi_ ? mpi_->collective.get() : nullptr; }

void print_error(const std::string& message) {
  static_cast<void>(std::fputs(("error: " + message + "\n").c_str(), stderr));
}

}  // namespace lockstep
