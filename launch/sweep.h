#pragma once

#include <string>
#include <vector>

#include "launch/context.h"

namespace lockstep {

struct SweepArguments {
  std::string path;
  std::vector<std::string> settings;  ///< `key=a,b,c`, or `key=value` for every variant.
  int group_size = 0;                 ///< Ranks per variant; 0 if left out.
  bool json = false;
};

ExitStatus run_sweep(const SweepArguments& arguments, Context context);

}  // namespace lockstep
