#pragma once

#include <string>

#include "core/console.h"
#include "core/stopwatch.h"
#include "train/metrics_log.h"

namespace lockstep {

/// Shows training as it goes: a bar on a terminal, and plain lines in a log.
class Progress {
 public:
  /// `steps` runs from the step already reached to the last.
  Progress(Console& console, Range steps) : console_(console), steps_(steps) {}

  void add_step(Index step, int samples, double loss, double seconds_waited);
  /// Fills in the rates since the last call, and prints a line unless there is a bar.
  void log(StepReport& report);
  /// Leaves time spent on other things out of the rate.
  void discount(double seconds) { window_.discount += seconds; }

  double seconds() const { return total_.clock.seconds(); }
  double data_wait() const { return total_.waited / seconds(); }

 private:
  struct Span {
    Stopwatch clock;
    double discount = 0;
    double samples = 0;
    double waited = 0;
  };

  std::string time_left(Index step) const;

  Console& console_;
  Range steps_;
  Span total_;
  Span window_;
  Stopwatch since_drawn_;
  double smooth_loss_ = 0;
};

}  // namespace lockstep
