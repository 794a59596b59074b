#include "launch/schema.h"

namespace lockstep {

void run_schema(bool /*cluster*/, Context /*context*/) { throw Failure("not built"); }

}  // namespace lockstep
