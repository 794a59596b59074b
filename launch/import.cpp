#include "launch/import.h"

namespace lockstep {

void run_import(const ImportArguments& /*arguments*/, Context /*context*/) {
  throw Failure("not built");
}

}  // namespace lockstep
