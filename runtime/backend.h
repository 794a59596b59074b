#pragma once

#include <cstddef>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "runtime/optimizations.h"
#include "runtime/precision.h"
#include "runtime/program.h"

namespace lockstep {

/// Queues work on a lane. It may return before the work is done.
using Launch = std::function<void()>;

/// An op whose algorithm is chosen, but which has no memory yet.
struct Kernel {
  std::size_t workspace_bytes = 0;
  std::function<Launch(const Addresses&)> bind;
  /// For each of the backend's threads. All ops use the same in turn, so it stays in a core's
  /// cache.
  std::size_t scratch_bytes = 0;
};

/// Another way to do an op than the plain one.
struct Candidate {
  std::string name;
  bool Optimizations::* needs;
  std::function<Kernel()> prepare;  ///< Throws an Error if its library declines.
};

struct Alternatives {
  std::string problem{};  ///< All that decides which is best: shapes, device and versions.
  std::vector<Candidate> candidates{};
};

/// Zeroed at first, and aligned to `alignment`.
using Memory = std::unique_ptr<std::byte, std::function<void(std::byte*)>>;

/// A mark in a lane's work. Waiting refers to the latest `record`.
class Event {
 public:
  virtual ~Event() = default;
  virtual void record(Lane lane) = 0;
  /// Holds back the later work of `lane` until the mark is passed.
  virtual void block(Lane lane) = 0;
  /// Holds back the caller.
  virtual void wait() = 0;
};

/// A device. It must outlive all that it makes.
class Backend {
 public:
  virtual ~Backend() = default;

  /// For the user: "cpu (2 threads, AVX2)".
  virtual std::string description() const = 0;

  /// That share an op on the host.
  virtual int threads() const { return 1; }

  /// Whether a step's work is done by the time that it is queued.
  virtual bool synchronous() const = 0;

  /// Says what is done instead, if the hardware lacks the precision. Throws an InputError if
  /// nothing can be.
  virtual std::optional<std::string> shortfall(Precision precision) const = 0;
  /// Of the device's own memory, if it has any.
  virtual std::optional<std::size_t> free_bytes() const = 0;

  virtual Memory allocate(std::size_t bytes) = 0;
  /// Host memory that a copy can use without holding up the host.
  virtual Memory allocate_host(std::size_t bytes) = 0;
  /// Between any two kinds of memory.
  virtual void copy(void* to, const void* from, std::size_t bytes, Lane lane) = 0;
  virtual std::unique_ptr<Event> make_event() = 0;

  /// Never talks to other ranks, so one rank can plan a job alone.
  virtual Kernel prepare(const Op& op, Lane lane) = 0;

  virtual Alternatives alternatives(const Op& /*op*/, Lane /*lane*/) { return {}; }
  /// The size of the form that it would rather have unchanging weights in, or 0.
  virtual std::size_t packed_bytes(const ConvForward& /*op*/) { return 0; }
  /// A program whose buffers fit in so much runs faster if none shares its memory.
  virtual std::size_t unshared_bytes() const { return 0; }

  /// Gives a cheaper way to queue again what `step` queues, which starts and ends on `lane`. With
  /// `warm_up` it may run `step` once; that is needed unless all of its kernels have run before.
  virtual Launch capture(Launch step, Lane lane, bool warm_up) = 0;
  /// Queues work on an idle lane, waits for it, and gives the seconds that it took.
  virtual double time(const Launch& work, Lane lane) = 0;
  /// The same work, under a name that a profiler shows.
  virtual Launch named(const std::string& /*name*/, Launch work) { return work; }
};

}  // namespace lockstep
