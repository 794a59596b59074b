#include "comm/watchdog.h"

#include <algorithm>
#include <utility>

#include "comm/mpi_collective.h"
#include "core/text.h"
#include "core/ticker.h"

namespace lockstep {

/// Each report gets rank 0's own as its answer, and only then is the next one sent. So nothing
/// piles up before a rank that has stopped, and nothing is left unread at the end.
class Watchdog::Reports {
 public:
  Reports(const World& world, std::vector<Watched>& ranks) : rank_(world.rank()), ranks_(ranks) {
    check_mpi(MPI_Comm_dup(world.mpi().ranks, &line_));
  }
  Reports(const Reports&) = delete;
  Reports& operator=(const Reports&) = delete;

  ~Reports() {
    MPI_Waitall(2, requests_.data(), MPI_STATUSES_IGNORE);
    MPI_Request all_answered = MPI_REQUEST_NULL;
    MPI_Ibarrier(line_, &all_answered);
    for (int done = 0; done == 0; MPI_Test(&all_answered, &done, MPI_STATUS_IGNORE)) {
      if (rank_ == 0) answer();
    }
    MPI_Comm_free(&line_);
  }

  // An MPI error here shows as silence, which is reported in its turn.
  void exchange() { rank_ == 0 ? answer() : report(); }

 private:
  static constexpr int bytes = sizeof(Vitals);

  void answer() {
    // A probe that finds nothing may itself bring messages in.
    for (int misses = 0; misses < 2;) {
      int found = 0;
      MPI_Status status;
      MPI_Iprobe(MPI_ANY_SOURCE, 0, line_, &found, &status);
      misses = found != 0 ? 0 : misses + 1;
      if (found == 0) continue;
      Watched& other = ranks_[status.MPI_SOURCE];
      MPI_Recv(&other.vitals, bytes, MPI_BYTE, status.MPI_SOURCE, 0, line_, MPI_STATUS_IGNORE);
      other.silence = 0;
      MPI_Send(&ranks_[0].vitals, bytes, MPI_BYTE, status.MPI_SOURCE, 0, line_);
    }
  }

  void report() {
    int done = 0;
    for (int tries = 0; tries < 2 && done == 0; ++tries) {
      MPI_Testall(2, requests_.data(), &done, MPI_STATUSES_IGNORE);
    }
    if (done == 0) return;
    ranks_[0].vitals = answer_;
    ranks_[0].silence = 0;
    sent_ = ranks_[rank_].vitals;
    MPI_Irecv(&answer_, bytes, MPI_BYTE, 0, 0, line_, &requests_[1]);
    MPI_Isend(&sent_, bytes, MPI_BYTE, 0, 0, line_, requests_.data());
  }

  int rank_;
  std::vector<Watched>& ranks_;
  MPI_Comm line_ = MPI_COMM_NULL;
  std::array<MPI_Request, 2> requests_{MPI_REQUEST_NULL, MPI_REQUEST_NULL};
  Vitals sent_, answer_;
};

Watchdog::Watchdog(const World& world, double timeout)
    : world_(world), timeout_(timeout), nap_(std::min(timeout / 20, 1.0)) {
  for (int rank = 0; rank < world.size(); ++rank) ranks_.push_back({world.identity(rank)});
  if (world.size() > 1) reports_ = std::make_unique<Reports>(world, ranks_);
  thread_ = every(nap_, [this] { look(); });
}

Watchdog::~Watchdog() = default;

Vitals Watchdog::vitals() const { return {beats_, step_, activity_, WaitForRanks::under_way()}; }

// It counts naps and not the clock, so that a job which is suspended as a whole does not time out.
void Watchdog::look() {
  for (Watched& rank : ranks_) rank.silence += nap_;
  ranks_[world_.rank()].vitals = vitals();
  ranks_[world_.rank()].silence = 0;
  if (reports_) reports_->exchange();

  // A last report may be old, but no step ends without every rank.
  for (Watched& rank : ranks_) rank.vitals.step = std::max<Index>(rank.vitals.step, step_);

  Index beats = 0;
  for (const Watched& rank : ranks_) beats += rank.vitals.beats;
  quiet_ = std::exchange(beats_seen_, beats) == beats ? quiet_ + nap_ : 0;
  // The naps that a report takes to arrive are part of the timeout.
  const double quiet = quiet_ + 2 * nap_;

  const bool judges = world_.rank() == 0;
  // Rank 1 speaks for the rest, unless it is down too.
  const double patience = world_.rank() == 1 ? timeout_ : timeout_ + 4 * nap_;
  if (judges ? stalled(ranks_, quiet, timeout_) : std::min(quiet, ranks_[0].silence) >= patience) {
    world_.abort(
        ExitStatus::failure,
        fmt::format("no progress for {} (run.stall_timeout): {}", format_duration(timeout_),
                    blame(judges ? ranks_ : std::vector{ranks_[0]}, timeout_)));
  }
}

}  // namespace lockstep
