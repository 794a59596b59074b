#pragma once

#include <array>
#include <optional>
#include <string>
#include <vector>

#include "comm/stall.h"
#include "comm/world.h"
#include "core/files.h"
#include "core/stopwatch.h"
#include "train/tally.h"

// What a run folder holds for reports alone, so a run never reads it back.
namespace lockstep {

/// times.json: where the time went in the latest job that trained.
struct Times {
  enum Use : std::uint8_t { computing, data_wait, rank_wait, evaluating, saving, uses };
  using Seconds = std::array<double, uses>;

  struct Rank {
    std::string host;
    Seconds seconds;
  };

  Range steps;
  std::vector<Rank> ranks;
};

/// confusions.json: what the latest evaluation took each class for.
struct Confusions {
  struct Count {
    int label;
    int guess;  ///< Negative if the outputs were not numbers.
    Index samples;
  };

  Index step = 0;
  std::vector<std::string> class_names;
  std::vector<Count> counts;  ///< Those above zero.
};

/// These give nothing if the file is absent or damaged.
std::optional<Times> read_times(const Path& folder);
std::optional<Confusions> read_confusions(const Path& folder);

/// Gathers both during a job. Every rank makes every call.
class DetailsLog {
 public:
  DetailsLog(Path folder, Index first_step, const World& world)
      : folder_(std::move(folder)), first_step_(first_step), world_(world) {}

  /// Books the time since the last call. It reads the clock only if the activity changes.
  void turn_to(Activity activity) {
    if (activity != activity_) book();
    activity_ = activity;
  }
  void set_confusions(Index step, const Tally& tally, const std::vector<std::string>& class_names);

  void write(Index step);
  /// At most every ten seconds, since a job may evaluate or save at every step.
  void write_if_stale(Index step);

 private:
  void book();

  Path folder_;
  Index first_step_;
  const World& world_;
  Activity activity_ = Activity::starting;
  Stopwatch clock_;
  double booked_until_ = 0;
  double booked_wait_ = 0;
  Times::Seconds seconds_{};
  Confusions confusions_;  ///< Until they are written.
  Stopwatch since_written_;
};

}  // namespace lockstep
