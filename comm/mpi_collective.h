#pragma once

#include <mpi.h>

#include <atomic>
#include <memory>

#include "runtime/collective.h"

namespace lockstep {

void check_mpi(int status);

/// Marks a wait for other ranks, so that a stall is not blamed on this one.
class WaitForRanks {
 public:
  WaitForRanks() { ++count; }
  WaitForRanks(const WaitForRanks&) = delete;
  WaitForRanks& operator=(const WaitForRanks&) = delete;
  ~WaitForRanks() { --count; }

  static bool under_way() { return count > 0; }

 private:
  static inline std::atomic<int> count = 0;
};

/// Works on its own copy of `ranks`, so its traffic never meets the caller's.
std::unique_ptr<Collective> make_mpi_collective(MPI_Comm ranks);

}  // namespace lockstep
