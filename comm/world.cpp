#include "comm/world.h"

#include <dlfcn.h>
#include <fmt/ranges.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <cstdio>
#include <cstdlib>
#include <map>
#include <ranges>
#include <thread>

#include "comm/waiting.h"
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

const MpiModule& load_mpi_module() {
  // The program's run path leads to it. MPI's own plugins look for its symbols, hence global.
  void* module = dlopen("liblockstep_mpi.so", RTLD_NOW | RTLD_GLOBAL);
  if (module == nullptr) {
    throw Failure("cannot load MPI: {}; a copy of the program needs liblockstep_mpi.so beside it",
                  dlerror());
  }
  return *reinterpret_cast<decltype(&lockstep_mpi_module)>(dlsym(module, "lockstep_mpi_module"))();
}

}  // namespace

World::World() : hosts_{host_name()} {
  if (!has_launcher()) return;
  ranks_ = load_mpi_module().join_job();
  join(ranks_->rank());
  local_rank_ = node_->rank();
}

World::World(const World& whole, int group) : local_rank_(whole.local_rank_), hosts_{host_name()} {
  if (!whole.launched()) return;
  ranks_ = whole.ranks_->split(group);
  join(whole.job_rank(whole.rank_));
}

void World::join(int job_rank) try {
  rank_ = ranks_->rank();
  size_ = ranks_->size();
  node_ = ranks_->on_node();
  collective_ = with_marked_waits(node_->size() == size_ ? node_->make_collective(true)
                                                         : ranks_->make_collective(false));
  hosts_ = gather(host_name());
  job_ranks_ = gather_values<int>({&job_rank, 1});
} catch (const std::exception& error) {
  // Leaving in order would wait for ranks that are still here.
  abort(status_of(error), error.what());
}

World::~World() {
  // A launcher ends the job when one rank exits with an error, so none leaves before rank 0 has
  // reported it.
  if (ranks_) ignoring_failure([this] { ranks_->barrier(); });
}

std::string World::identity(int rank) const {
  return fmt::format("rank {} on {}", job_rank(rank), host(rank));
}

std::string World::library() { return load_mpi_module().library(); }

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
  ranks_->sum(values);
}

bool World::all(bool own) const {
  std::array dissent{own ? 0.0 : 1.0};
  sum(dissent);
  return dissent[0] == 0;
}

void World::broadcast(std::span<std::byte> bytes) const {
  if (size_ == 1) return;
  const WaitForRanks waiting;
  ranks_->broadcast(bytes);
}

void World::broadcast(std::string& text) const {
  std::array size{text.size()};
  broadcast(std::as_writable_bytes(std::span(size)));
  text.resize(size[0]);
  broadcast(std::as_writable_bytes(std::span(text)));
}

std::vector<std::string> World::gather(const std::string& text) const {
  const WaitForRanks waiting;
  return size_ == 1 ? std::vector{text} : ranks_->gather(text);
}

std::vector<std::string> World::gather_on_node(const std::string& text) const {
  const WaitForRanks waiting;
  return size_ == 1 ? std::vector{text} : node_->gather(text);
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
  // The first round also connects.
  for (int round = 0; round < 3 && !data.empty(); ++round) {
    const Stopwatch watch;
    if (rank_ == from) {
      ranks_->send(to, 0, data);
      ranks_->receive(to, 0);
      least[0] = std::min(least[0], watch.seconds());
    } else {
      ranks_->receive(from, 0, data);
      ranks_->send(from, 0);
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
  if (ranks_) {
    // Or the launcher's own notice overtakes the error, which it may then never pass on.
    std::this_thread::sleep_for(std::chrono::milliseconds(100));
    alarm(5);  // MPI waits to hear from its launcher, which may be out of reach.
    ranks_->abort(static_cast<int>(status));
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

void ignoring_failure(const std::function<void()>& exchange) {
  try {
    exchange();
  } catch (const Error&) {
    return;
  }
}

void print_error(const std::string& message) {
  static_cast<void>(std::fputs(("error: " + message + "\n").c_str(), stderr));
}

}  // namespace lockstep
