#pragma once

#include "core/portable.h"
#include "core/random.h"

namespace lockstep {

/// One rank's part of one step's batch.
struct Shard {
  Index epoch = 0;
  Index offset = 0;     ///< Where the global batch starts in the epoch's order.
  int global_rows = 0;  ///< The batch size, or less at the end of an epoch.
  int first_row = 0;
  int rows = 0;  ///< It can be 0.
};

/// Says which samples make up each step. That depends on the step alone, never on the rank count,
/// so there is no position to save and N ranks see just what one would.
struct Sampler {
  Index samples = 1;
  int batch_size = 1;  ///< Global.
  int rank = 0;
  int ranks = 1;
  bool shuffle = false;
  bool drop_last = false;
  Random random = Random();

  Index steps_per_epoch() const;
  /// The most rows that any rank gets in any step.
  int capacity() const;

  /// Steps count from 0.
  Shard shard(Index step) const;
  Index sample(const Shard& shard, int row) const;
};

}  // namespace lockstep
