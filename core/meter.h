#pragma once

#include <string>

#include "core/console.h"
#include "core/portable.h"
#include "core/stopwatch.h"

namespace lockstep {

/// Shows how far a job is through its items: a bar on a terminal, and in a log a line now and then.
class Meter {
 public:
  Meter(Console& console, Index total, std::string items)
      : console_(console), total_(total), items_(std::move(items)) {}

  void show(Index done);

 private:
  Console& console_;
  Index total_;
  std::string items_;
  Stopwatch since_start_;
  Stopwatch since_shown_;
};

}  // namespace lockstep
