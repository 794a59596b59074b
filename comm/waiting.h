#pragma once

#include <atomic>
#include <memory>

#include "core/stopwatch.h"
#include "runtime/collective.h"

namespace lockstep {

/// Marks a wait for other ranks, so that a stall is not blamed on this one.
class WaitForRanks {
 public:
  WaitForRanks() { ++count; }
  WaitForRanks(const WaitForRanks&) = delete;
  WaitForRanks& operator=(const WaitForRanks&) = delete;
  ~WaitForRanks() {
    --count;
    total = total_before_ + watch_.seconds();  // So a wait within this one counts once.
  }

  static bool under_way() { return count > 0; }
  /// All of this thread's waits.
  static double seconds() { return total; }

 private:
  static inline std::atomic<int> count = 0;
  static inline thread_local double total = 0;

  double total_before_ = total;
  Stopwatch watch_;
};

/// The same collective, with its waits so marked.
std::unique_ptr<Collective> with_marked_waits(std::unique_ptr<Collective> collective);

}  // namespace lockstep
