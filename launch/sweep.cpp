#include "launch/sweep.h"

#include <algorithm>
#include <csignal>
#include <fstream>
#include <map>
#include <optional>

#include "comm/dispatcher.h"
#include "comm/watchdog.h"
#include "core/stop_signals.h"
#include "core/text.h"
#include "core/ticker.h"
#include "train/config_file.h"
#include "train/sweep/survey.h"
#include "train/trainer.h"

namespace lockstep {
namespace {

using State = Standing::State;

/// This rank's place when those of each host are put together, so that few groups span nodes.
int place_by_host(const World& world) {
  std::map<std::string, int> first_ranks;
  std::vector<std::pair<int, int>> order(world.size());
  for (int rank = 0; rank < world.size(); ++rank) {
    order[rank] = {first_ranks.emplace(world.host(rank), rank).first->second, rank};
  }
  return static_cast<int>(
      std::ranges::count_if(order, [&](const auto& any) { return any < order[world.rank()]; }));
}

class Sweep {
 public:
  Sweep(const Variants& variants, int group_size, Context context)
      : variants_(variants),
        world_(context.world),
        console_(context.console),
        group_size_(group_size > 0 ? group_size : std::max(1, world_.size() / variants.size())),
        groups_(world_.size() / group_size_),
        survey_(survey_sweep(variants, world_)),
        standings_(variants.size()) {
    for (int variant = 0; variant < variants.size(); ++variant) {
      standings_[variant].variant = variant;
    }
    share(survey_.finished);
    for (const Standing& standing : standings_) {
      if (standing.state == State::unfinished) waiting_.push_back(standing.variant);
    }
  }

  ExitStatus run(bool json) {
    announce();
    if (!waiting_.empty()) train_all();
    const Ranking ranking(variants_, standings_);
    world_.on_first_rank([&] {
      write_atomically(variants_.folder() / "ranking.txt", ranking.table());
      write_atomically(variants_.folder() / "ranking.json", ranking.json());
    });
    if (count(State::unfinished) > 0) {
      console_.note("Stopped on request with {} unfinished; the same command continues",
                    counted(count(State::unfinished), "variant"));
      return ExitStatus::stopped;
    }
    console_.result("{}", trimmed(json ? ranking.json() : ranking.table(), "\n"));
    const auto failed = std::ranges::find(standings_, State::failed, &Standing::state);
    if (failed != standings_.end()) {
      throw SharedError(
          failed->status,
          fmt::format("{} failed, such as {}; the same command tries again",
                      counted(count(State::failed), "variant"), variants_.name(failed->variant)));
    }
    if (count(State::done) == 0) {
      throw SharedError(ExitStatus::failure, "every variant diverged; try a lower solver.lr");
    }
    return ExitStatus::done;
  }

 private:
  Index count(State state) const { return std::ranges::count(standings_, state, &Standing::state); }

  void announce() {
    const Index finished = variants_.size() - std::ssize(waiting_);
    console_.note("Sweep of {} in {}{}, on {} of {}", counted(variants_.size(), "variant"),
                  variants_.folder().string(),
                  finished > 0 ? fmt::format(" ({} already finished)", finished) : "",
                  counted(groups_, "group"), counted(group_size_, "rank"));
    const Index idle = world_.size() - std::min<Index>(groups_, variants_.size()) * group_size_;
    if (idle > 0) console_.warn("that leaves {} idle; see --group-size", counted(idle, "rank"));
  }

  /// Tells every rank what each has found.
  void share(const std::vector<Standing>& own) {
    for (const Standing& any : world_.gather_values(std::span(own))) standings_[any.variant] = any;
  }

  void train_all() {
    seat_ = take_seat(survey_.device, world_, console_);
    const int number = place_by_host(world_) / group_size_;
    const World group(world_, number);
    // Each variant has its group's own. This one is for a group that falls silent as a whole.
    Watchdog watchdog(world_, survey_.stall_timeout);
    watchdog.beat(Activity::saving, -1);
    Dispatcher dispatcher(world_);
    std::vector<Standing> own;
    world_.or_abort([&] {
      while (number < groups_ && group.all(!stop_requested())) {
        int turn = group.rank() == 0 ? dispatcher.draw() : 0;
        group.broadcast(bytes_in(turn));
        if (turn >= std::ssize(waiting_)) break;
        // A new one each time, since a world keeps the memory that its sums share.
        World ranks(group, 0);
        const std::jthread pulse = every(std::min(survey_.stall_timeout / 20, 1.0),
                                         [&] { watchdog.beat(Activity::saving, -1); });
        ranks.or_abort([&] { train_one(turn, ranks, own); });
      }
      dispatcher.finish();
    });
    share(own);
  }

  /// The first of `ranks` reports, and adds the result to `own`.
  void train_one(int turn, World& ranks, std::vector<Standing>& own) const {
    const int variant = waiting_[turn];
    const bool leads = ranks.rank() == 0;
    const std::string title =
        fmt::format("[{}/{}] {}", turn + 1, waiting_.size(), variants_.name(variant));
    Config config = variants_.config(variant);
    config.run.device.seat = seat_;

    Console progress(leads);
    std::ofstream log;
    Console console([&](std::string_view line) {
      log << line << '\n' << std::flush;
      if (line.starts_with("warning:")) progress.note("{}: {}", title, line);
    });
    progress.note("{}: started on {}", title, ranks.identity(0));
    std::optional<ExitStatus> failure;
    try {
      ranks.on_first_rank([&] {
        make_directories(config.run.dir);
        log.open(Path(config.run.dir) / "train.log", std::ios::app);
      });
      train(config, ranks, console);
    } catch (const SharedError& error) {
      console.note("error: {}", error.what());
      progress.warn("{}: {}", variants_.name(variant), error.what());
      failure = error.status();
    }
    if (!leads) return;
    Standing& standing = own.emplace_back(read_standing(variant, config.run));
    // An input error may come before the folder is claimed, and so leave an older outcome.
    if (failure && (standing.state != State::diverged || failure == ExitStatus::bad_input)) {
      standing = {.variant = variant, .state = State::failed, .status = *failure};
    }
    progress.note("{}: {}", title, standing.summary());
  }

  const Variants& variants_;
  World& world_;
  Console& console_;
  int group_size_;
  int groups_;
  Survey survey_;
  std::vector<Standing> standings_;
  std::vector<int> waiting_;
  Seat seat_;
};

}  // namespace

ExitStatus run_sweep(const SweepArguments& arguments, Context context) {
  World& world = context.world;
  if (arguments.group_size > world.size()) {
    throw SharedError(ExitStatus::bad_input,
                      fmt::format("--group-size is {}, but the job has {}; start more under mpirun",
                                  arguments.group_size, counted(world.size(), "rank")));
  }
  std::unique_ptr<Variants> variants;
  world.together([&] {
    variants = std::make_unique<Variants>(own_or_shipped(arguments.path, context.console),
                                          arguments.settings);
  });
  world.expect_same(variants->fingerprint(), "the config " + arguments.path + " or the settings");
  catch_stop_signals({SIGUSR1, SIGTERM});
  catch_interrupts(false);
  return Sweep(*variants, arguments.group_size, context).run(arguments.json);
}

}  // namespace lockstep
