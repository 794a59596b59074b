#pragma once

#include "core/portable.h"
#include "core/random.h"

namespace lockstep {

/// One rank's part of one pass over a step's batch.
struct Shard {
  Index step = 0;
  int pass = 0;  ///< Within the step.
  Index epoch = 0;
  Index offset = 0;     ///< Where the global batch starts in the epoch's order.
  int global_rows = 0;  ///< The batch size, or less at the end of an epoch.
  int pass_rows = 0;    ///< Those that this pass takes, over all ranks.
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
  int most_rows = 0;  ///< That a rank takes in one pass; 0 is any number.

  Index steps_per_epoch() const;
  /// How many passes make a step.
  int passes() const;
  /// The most rows that any rank gets in any pass.
  int capacity() const;

  /// Passes count from 0, through all the steps.
  Shard shard(Index pass) const;
  Shard first_shard(Index step) const { return shard(step * passes()); }
  Index sample(const Shard& shard, int row) const;
  /// The sample that shares a pair of rows of the global batch with this one, or -1.
  Index partner(const Shard& shard, int row) const;
};

}  // namespace lockstep
