#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <thread>

#include "core/files.h"
#include "core/portable.h"

namespace lockstep {

/// Whoever starts a job sets it, to tell that job's outcome from an earlier one's.
inline constexpr const char* attempt_variable = "LOCKSTEP_ATTEMPT";

/// How the latest job in a run folder ended. A launcher's exit status cannot be trusted to say.
struct Outcome {
  enum class State : std::uint8_t { unfinished, done, stopped, diverged };

  State state = State::unfinished;
  std::string attempt{};
  Index step = 0;
  int ranks = 1;
  std::string device{};
  std::string owner{};  ///< The process that is at work, or was when it died.
};

inline Path outcome_path(const Path& folder) { return folder / "outcome.json"; }
inline Path lock_path(const Path& folder) { return folder / ".lock"; }

std::optional<Outcome> read_outcome(const Path& folder);

/// A running job's claim on its folder: an unfinished outcome, whose time of change it renews
/// every `pulse` seconds.
class Claim {
 public:
  Claim(const Path& folder, Outcome outcome, double pulse);

  /// Throws if a later job has claimed the folder, as one can where locks do not span nodes.
  void check() const;
  void settle(Outcome::State state, Index step);

 private:
  void write() const;

  Path folder_;
  Outcome outcome_;
  std::jthread pulse_;
};

}  // namespace lockstep
