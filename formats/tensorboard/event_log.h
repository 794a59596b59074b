#pragma once

#include <string>
#include <utility>
#include <vector>

#include "core/files.h"
#include "core/portable.h"

namespace lockstep {

/// Values by their tags, such as "train/loss".
using Scalars = std::vector<std::pair<std::string, double>>;

/// A folder's one file of TensorBoard events. It is a copy of a history that the caller keeps, so
/// it is never synced: tell it that history with `recall`, then `repair` it, and then `add` to it.
class EventLog {
 public:
  explicit EventLog(Path folder);

  /// The event keeps the time that the file has for it.
  void recall(Index step, const Scalars& scalars);
  /// Replaces the file, unless it holds just what was recalled.
  void repair();
  void add(Index step, const Scalars& scalars);

 private:
  void replace();

  Path folder_;
  std::vector<Path> earlier_;
  std::string found_;    ///< The contents of the newest of those.
  std::string history_;  ///< What it should hold.
  Path path_;
  Descriptor file_;
};

}  // namespace lockstep
