#pragma once

#include <array>
#include <cmath>
#include <optional>
#include <string>
#include <vector>

#include "cluster/outcome.h"
#include "core/console.h"
#include "core/value.h"
#include "train/report/details.h"

namespace lockstep {

/// A logged number over the steps, in a bounded number of points.
struct Curve {
  /// Stands for one or more neighbouring values.
  struct Point {
    double step, mean, least, most;
  };

  std::vector<Point> points;
  double last = NAN;  ///< It may not be finite; the points leave such values out.
  double median = NAN;
};

/// What a report shows of one run folder.
struct RunRecord {
  enum Measure : std::uint8_t { loss, lr, speed, data_wait, test_loss, top1, top5, measures };

  std::string name;
  Path folder;
  std::optional<Outcome> outcome{};
  Index step = 0;  ///< The last that is known to be done.
  std::array<Curve, measures> curves{};
  Value config{};

  bool diverged() const { return outcome && outcome->state == Outcome::State::diverged; }
};

/// The runs in these folders and below them, the best first. A folder with none is an InputError.
std::vector<RunRecord> read_runs(const std::vector<std::string>& folders, Console& console);
/// As it was typed, but tidied, and with a name for ".".
std::string folder_name(const Path& folder);

}  // namespace lockstep
