#pragma once

#include <string>
#include <vector>

#include "launch/context.h"

namespace lockstep {

struct ReportArguments {
  std::vector<std::string> runs;
  std::string output;
};

void run_report(const ReportArguments& arguments, Context context);

}  // namespace lockstep
