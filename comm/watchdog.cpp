#include "comm/watchdog.h"

#include <algorithm>
#include <utility>

#include "comm/waiting.h"
#include "core/text.h"
#include "core/ticker.h"

namespace lockstep {

/// Each report gets rank 0's own as its answer, and only then is the next one sent. So nothing
/// piles up before a rank that has stopped, and nothing is left unread at the end.
class Watchdog::Reports {
 public:
  Reports(const World& world, std::vector<Watched>& ranks)
      : rank_(world.rank()), ranks_(ranks), line_(world.open_line()) {}
  Reports(const Reports&) = delete;
  Reports& operator=(const Reports&) = delete;

  ~Reports() {
    ignoring_failure([this] {
      for (const auto& request : requests_) request->wait();
      for (const auto all_answered = line_->start_barrier(); !all_answered->done();) {
        if (rank_ == 0) answer();
      }
    });
  }

  void exchange() {
    ignoring_failure([this] { rank_ == 0 ? answer() : report(); });
  }

 private:
  void answer() {
    // A probe that finds nothing may itself bring messages in.
    for (int misses = 0; misses < 2;) {
      const std::optional<int> sender = line_->sender(0);
      misses = sender ? 0 : misses + 1;
      if (!sender) continue;
      line_->receive(*sender, 0, bytes_in(ranks_[*sender].vitals));
      ranks_[*sender].silence = 0;
      line_->send(*sender, 0, bytes_in(ranks_[0].vitals));
    }
  }

  void report() {
    bool answered = false;
    // A test that fails may itself bring the answer in.
    for (int tries = 0; tries < 2 && !answered; ++tries) {
      answered = std::ranges::all_of(requests_, &Request::done);
    }
    if (!answered) return;
    ranks_[0].vitals = answer_;
    ranks_[0].silence = 0;
    sent_ = ranks_[rank_].vitals;
    requests_.clear();
    requests_.push_back(line_->start_receive(0, 0, bytes_in(answer_)));
    requests_.push_back(line_->start_send(0, 0, bytes_in(sent_)));
  }

  int rank_;
  std::vector<Watched>& ranks_;
  std::unique_ptr<Communicator> line_;
  std::vector<std::unique_ptr<Request>> requests_;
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
