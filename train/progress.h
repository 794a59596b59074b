#pragma once

#include <string>

#include "core/console.h"
#include "core/portable.h"
#include "core/stopwatch.h"

namespace lockstep {

/// Shows training as it goes: a bar on a terminal, and plain lines in a log.
class Progress {
 public:
  /// `steps` runs from the step already reached to the last.
  Progress(Console& console, Range steps) : console_(console), steps_(steps) {}

  void add_step(Index step, int samples, double loss);
  /// Prints a line unless there is a bar. Returns the samples per second since the last call.
  double log(Index step, double loss, double learning_rate);
  /// Shows how far an evaluation is.
  void evaluating(double share);
  /// Leaves time spent on other things out of the rate.
  void discount(double seconds) { window_discount_ += seconds; }

  double seconds() const { return total_.seconds(); }

 private:
  bool bar_is_due();
  void draw(double share, const std::string& text);
  std::string time_left(Index step) const;

  Console& console_;
  Range steps_;
  Stopwatch total_;
  Stopwatch window_;
  Stopwatch since_drawn_;
  double window_discount_ = 0;
  double window_samples_ = 0;
  double samples_ = 0;
  double smooth_loss_ = 0;
};

}  // namespace lockstep
