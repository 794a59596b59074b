#pragma once

#include "launch/context.h"

namespace lockstep {

void run_schema(bool cluster, Context context);

}  // namespace lockstep
