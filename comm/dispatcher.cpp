#include "comm/dispatcher.h"

#include <csignal>

#include "comm/mpi_collective.h"
#include "core/stop_signals.h"
#include "core/ticker.h"

namespace lockstep {
namespace {

constexpr double nap = 0.01;
constexpr int draw_tag = 0;
constexpr int stop_tag = 1;

/// MPI's own wait would keep a core busy.
void sleep_until_done(MPI_Request& request) {
  const WaitForRanks waiting;
  for (int done = 0;; std::this_thread::sleep_for(std::chrono::duration<double>(nap))) {
    check_mpi(MPI_Test(&request, &done, MPI_STATUS_IGNORE));
    if (done != 0) return;
  }
}

}  // namespace

/// Rank 0 and each other rank send one another exactly one notice to stop, at the latest when it no
/// longer matters, so nothing is left unread.
class Dispatcher::Line {
 public:
  explicit Line(const World& world) : serves_(world.rank() == 0) {
    check_mpi(MPI_Comm_dup(world.mpi().ranks, &ranks_));
    for (int peer = 0; peer < world.size(); ++peer) {
      if (serves_ == (peer == 0)) continue;
      peers_.push_back(peer);
      check_mpi(MPI_Irecv(nullptr, 0, MPI_BYTE, peer, stop_tag, ranks_, &notices_.emplace_back()));
    }
    thread_ = every(nap, [this] { look(); });
  }

  int draw() {
    if (serves_) return drawn_++;
    int number = 0;
    MPI_Request answer = MPI_REQUEST_NULL;
    check_mpi(MPI_Irecv(&number, 1, MPI_INT, 0, draw_tag, ranks_, &answer));
    check_mpi(MPI_Send(nullptr, 0, MPI_BYTE, 0, draw_tag, ranks_));
    sleep_until_done(answer);
    return number;
  }

  void finish() {
    MPI_Request all_here = MPI_REQUEST_NULL;
    check_mpi(MPI_Ibarrier(ranks_, &all_here));
    sleep_until_done(all_here);
    thread_ = {};
    check_mpi(MPI_Barrier(ranks_));  // No thread is left to act on the last notices.
    give_notice();
    check_mpi(MPI_Waitall(static_cast<int>(notices_.size()), notices_.data(), MPI_STATUSES_IGNORE));
    check_mpi(MPI_Comm_free(&ranks_));
  }

 private:
  // An MPI error here shows as silence, which a watchdog reports.
  void look() {
    while (serves_) {
      int found = 0;
      MPI_Status status;
      MPI_Iprobe(MPI_ANY_SOURCE, draw_tag, ranks_, &found, &status);
      if (found == 0) break;
      MPI_Recv(nullptr, 0, MPI_BYTE, status.MPI_SOURCE, draw_tag, ranks_, MPI_STATUS_IGNORE);
      const int number = drawn_++;
      MPI_Send(&number, 1, MPI_INT, status.MPI_SOURCE, draw_tag, ranks_);
    }
    int which = MPI_UNDEFINED;
    int any = 0;
    MPI_Testany(static_cast<int>(notices_.size()), notices_.data(), &which, &any,
                MPI_STATUS_IGNORE);
    if (which != MPI_UNDEFINED) static_cast<void>(std::raise(SIGUSR1));
    if (stop_requested()) give_notice();
  }

  void give_notice() {
    for (const int peer : std::exchange(peers_, {})) {
      MPI_Send(nullptr, 0, MPI_BYTE, peer, stop_tag, ranks_);
    }
  }

  bool serves_;
  MPI_Comm ranks_ = MPI_COMM_NULL;
  std::atomic<int> drawn_ = 0;
  std::vector<int> peers_;  ///< Those that have had no notice yet.
  std::vector<MPI_Request> notices_;
  std::jthread thread_;
};

Dispatcher::Dispatcher(const World& world)
    : line_(world.size() > 1 ? std::make_unique<Line>(world) : nullptr) {}

Dispatcher::~Dispatcher() = default;

int Dispatcher::draw() { return line_ ? line_->draw() : drawn_alone_++; }

void Dispatcher::finish() {
  if (line_) line_->finish();
}

}  // namespace lockstep
