#pragma once

#include <memory>

#include "core/data_type.h"

namespace lockstep {

/// A sum over the ranks, in place in host memory, that can be run again and again. Every rank ends
/// with the same bits.
class Reduction {
 public:
  virtual ~Reduction() = default;
  virtual void start() = 0;
  /// Moves the transfer along without waiting.
  virtual void progress() = 0;
  virtual void wait() = 0;
};

/// The bf16, fp32 or fp64 values that a reduction sums.
struct Summands {
  void* data;
  Index count;
  DataType type;
};

/// A transport between the hosts of a job. All ranks plan and start reductions in the same order.
class Collective {
 public:
  virtual ~Collective() = default;
  virtual std::unique_ptr<Reduction> plan_sum(const Summands& values) = 0;
};

}  // namespace lockstep
