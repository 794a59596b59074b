#pragma once

#include <mpi.h>

#include <atomic>
#include <memory>

#include "comm/world.h"
#include "core/stopwatch.h"
#include "runtime/collective.h"

namespace lockstep {

struct World::Mpi {
  MPI_Comm ranks = MPI_COMM_WORLD;
  MPI_Comm node = MPI_COMM_NULL;  ///< Those of `ranks` that share this one's memory.
  std::unique_ptr<Collective> collective;
};

void check_mpi(int status);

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

/// Works on its own copy of `ranks`, so its traffic never meets the caller's.
std::unique_ptr<Collective> make_mpi_collective(MPI_Comm ranks);

}  // namespace lockstep
