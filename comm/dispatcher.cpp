#include "comm/dispatcher.h"

#include <algorithm>
#include <csignal>
#include <utility>

#include "comm/waiting.h"
#include "core/stop_signals.h"
#include "core/ticker.h"

namespace lockstep {
namespace {

constexpr double nap = 0.01;
constexpr int draw_tag = 0;
constexpr int stop_tag = 1;

/// MPI's own wait would keep a core busy.
void sleep_until_done(Request& request) {
  const WaitForRanks waiting;
  while (!request.done()) std::this_thread::sleep_for(std::chrono::duration<double>(nap));
}

}  // namespace

/// Rank 0 and each other rank send one another exactly one notice to stop, at the latest when it no
/// longer matters, so nothing is left unread.
class Dispatcher::Line {
 public:
  explicit Line(const World& world) : serves_(world.rank() == 0), ranks_(world.open_line()) {
    for (int peer = 0; peer < world.size(); ++peer) {
      if (serves_ == (peer == 0)) continue;
      peers_.push_back(peer);
      notices_.push_back(ranks_->start_receive(peer, stop_tag, {}));
    }
    thread_ = every(nap, [this] { ignoring_failure([this] { look(); }); });
  }

  int draw() {
    if (serves_) return drawn_++;
    int number = 0;
    const auto answer = ranks_->start_receive(0, draw_tag, bytes_in(number));
    ranks_->send(0, draw_tag);
    sleep_until_done(*answer);
    return number;
  }

  void finish() {
    sleep_until_done(*ranks_->start_barrier());
    thread_ = {};
    ranks_->barrier();  // No thread is left to act on the last notices.
    give_notice();
    for (const auto& notice : notices_) notice->wait();
  }

 private:
  void look() {
    while (const auto asker = serves_ ? ranks_->sender(draw_tag) : std::nullopt) {
      ranks_->receive(*asker, draw_tag);
      int number = drawn_++;
      ranks_->send(*asker, draw_tag, bytes_in(number));
    }
    if (std::erase_if(notices_, [](const auto& notice) { return notice->done(); }) > 0) {
      static_cast<void>(std::raise(SIGUSR1));
    }
    if (stop_requested()) give_notice();
  }

  void give_notice() {
    for (const int peer : std::exchange(peers_, {})) ranks_->send(peer, stop_tag);
  }

  bool serves_;
  std::unique_ptr<Communicator> ranks_;
  std::atomic<int> drawn_ = 0;
  std::vector<int> peers_;                         ///< Those that have had no notice yet.
  std::vector<std::unique_ptr<Request>> notices_;  ///< Those that have not come yet.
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
