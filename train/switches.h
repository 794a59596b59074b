#pragma once

#include <map>
#include <string>

#include "core/fields.h"
#include "runtime/optimizations.h"

namespace lockstep {

/// `run.optimize`: the optimisations that the user turns on or off.
struct Switches {
  std::map<std::string, bool> given;

  Fields fields();
  Optimizations over(Optimizations defaults) const;
};

}  // namespace lockstep
