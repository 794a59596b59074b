#include "launch/sweep.h"

namespace lockstep {

ExitStatus run_sweep(const SweepArguments& /*arguments*/, Context /*context*/) {
  throw Failure("not built");
}

}  // namespace lockstep
