#include "launch/report.h"

namespace lockstep {

void run_report(const ReportArguments& /*arguments*/, Context /*context*/) {
  throw Failure("not built");
}

}  // namespace lockstep
