#include "cluster/supervisor.h"

#include <unistd.h>

#include <csignal>
#include <cstdlib>
#include <random>
#include <thread>

#include "cluster/outcome.h"
#include "core/stop_signals.h"
#include "core/stopwatch.h"
#include "core/text.h"

namespace lockstep {
namespace {

using State = Outcome::State;

constexpr double nap = 0.25;
/// What mpirun gets to clear up after its ranks.
constexpr double grace = 5;

class Supervisor {
 public:
  Supervisor(Cluster cluster, const Path& folder, double stall_timeout, Console& console)
      : cluster_(std::move(cluster)),
        folder_(folder),
        stall_timeout_(stall_timeout),
        console_(console) {}

  ExitStatus run(const Command& job) {
    for (int restart = 1;; ++restart) {
      attempt_ = fmt::format("{:08x}", std::random_device()());
      cluster_.environment.set(attempt_variable, Value::scalar(attempt_));
      const std::optional<int> status = watch(mpirun_command(cluster_, job));
      const std::optional<Outcome> end = outcome();
      const State state = end ? end->state : State::unfinished;
      if (state == State::done) return ExitStatus::done;
      if (state == State::stopped) return ExitStatus::stopped;
      // The job has said why, and would only say it again.
      if (state == State::diverged) return ExitStatus::failure;
      if (status == static_cast<int>(ExitStatus::bad_input)) return ExitStatus::bad_input;

      const std::string cause = describe(status, end.has_value());
      if (restart <= cluster_.restarts && !should_stop()) {
        console_.warn("{}; restart {} of {}", cause, restart, cluster_.restarts);
        wait_for_folder();
      }
      if (restart > cluster_.restarts || should_stop()) {
        throw Failure("{}; the same command continues from the newest checkpoint", cause);
      }
    }
  }

 private:
  std::optional<Outcome> outcome() const {
    const std::optional<Outcome> found = read_outcome(folder_);
    return found && found->attempt == attempt_ ? found : std::nullopt;
  }

  bool should_stop() const {
    return stop_requested() ||
           (cluster_.time_limit > 0 && clock_.seconds() >= cluster_.time_limit - cluster_.notice());
  }

  /// Gives mpirun's status, unless it had to be killed: it can outlive its ranks for ever.
  std::optional<int> watch(const Command& command) {
    Child mpirun(command, SIGUSR1);
    std::filesystem::file_time_type last_pulse;
    bool asked = false;
    double patience = cluster_.start_timeout;
    while (patience > 0) {
      patience -= nap;
      if (const std::optional<int> status = mpirun.wait(nap)) return status;
      const std::optional<Outcome> now = outcome();
      std::error_code gone;
      const auto pulse = std::filesystem::last_write_time(outcome_path(folder_), gone);
      if (now && std::exchange(last_pulse, pulse) != pulse) {
        patience = grace + (now->state == State::unfinished ? stall_timeout_ : grace);
      }
      if (interrupts() > 1 || (should_stop() && last_pulse == decltype(pulse){})) break;
      if (should_stop() && !std::exchange(asked, true)) {
        console_.note("Asking the job to save and stop");
        // It passes USR1 on, but kills the ranks half a second after a TERM.
        mpirun.signal(SIGUSR1);
      }
    }
    return std::nullopt;
  }

  std::string describe(std::optional<int> status, bool began) const {
    const std::string how =
        status ? fmt::format("mpirun's status is {}", *status) : "mpirun had to be killed";
    if (began) return fmt::format("the job ended before its last step ({})", how);
    return fmt::format("the job left no record in {} ({})", folder_.string(), how);
  }

  /// Rank 0 may outlive mpirun on a host that was cut off, until its own watchdog ends it.
  void wait_for_folder() const {
    const Stopwatch watch;
    const auto taken = [this] {
      return std::filesystem::exists(lock_path(folder_)) && try_lock(lock_path(folder_)).get() < 0;
    };
    const double longest = cluster_.restart_delay + stall_timeout_ + grace;
    while (!should_stop() &&
           (watch.seconds() < cluster_.restart_delay || (watch.seconds() < longest && taken()))) {
      std::this_thread::sleep_for(std::chrono::milliseconds(20));
    }
  }

  Cluster cluster_;
  const Path& folder_;
  double stall_timeout_;
  Console& console_;
  Stopwatch clock_;
  std::string attempt_;
};

}  // namespace

ExitStatus supervise(const Cluster& cluster, const Command& job, const Path& run_folder,
                     double stall_timeout, Console& console) {
  catch_stop_signals({SIGUSR1, SIGTERM, SIGHUP});
  catch_interrupts(true);
  return Supervisor(cluster, run_folder, stall_timeout, console).run(job);
}

}  // namespace lockstep
