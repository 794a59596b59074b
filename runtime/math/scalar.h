#pragma once

#include <cmath>

#include "core/data_type.h"
#include "runtime/math/solver.h"

/// The formulas on single floats.
namespace lockstep::scalar {

LOCKSTEP_PORTABLE float splat(float /*like*/, float value) { return value; }
LOCKSTEP_PORTABLE float pick(bool condition, float yes, float no) { return condition ? yes : no; }
LOCKSTEP_PORTABLE float exponential(float x) { return expf(x); }
LOCKSTEP_PORTABLE float logarithm(float x) { return logf(x); }
LOCKSTEP_PORTABLE float square_root(float x) { return sqrtf(x); }
LOCKSTEP_PORTABLE float hyperbolic_tangent(float x) { return tanhf(x); }
LOCKSTEP_PORTABLE float sine(float x) { return sinf(x); }
LOCKSTEP_PORTABLE float cosine(float x) { return cosf(x); }

#define LOCKSTEP_FORMULA LOCKSTEP_PORTABLE
#include "runtime/math/formulas.inc"
#undef LOCKSTEP_FORMULA

}  // namespace lockstep::scalar
