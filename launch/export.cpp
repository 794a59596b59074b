#include "launch/export.h"

namespace lockstep {

void run_export(const ExportArguments& /*arguments*/, Context /*context*/) {
  throw Failure("not built");
}

}  // namespace lockstep
