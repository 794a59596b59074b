#pragma once

#include <memory>
#include <span>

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

/// A transport between the hosts of a job. All ranks plan and start reductions in the same order.
class Collective {
 public:
  virtual ~Collective() = default;
  virtual std::unique_ptr<Reduction> plan_sum(std::span<float> values) = 0;
};

}  // namespace lockstep
