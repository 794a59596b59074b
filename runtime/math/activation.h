#pragma once

#include <cmath>
#include <cstdint>

#include "core/portable.h"

namespace lockstep {

/// y = gain f(steepness x, kept within the limit) + shift
struct Activation {
  enum class Kind : std::uint8_t {
    relu,
    leaky_relu,
    sigmoid,
    tanh,
    gelu,
    silu,
    identity,
    gaussian,
    softsign,
    sin,
    cos,
    abs,
    softplus,
    elu,
    piecewise
  };

  /// Where a piecewise function turns, and its slope from there on.
  struct Knot {
    float x = 0, y = 0, slope = 0;
  };
  static constexpr int most_knots = 8;

  Kind kind = Kind::relu;
  float negative_slope = 0;  ///< Or ELU's alpha.
  float steepness = 1;
  float limit = INFINITY;
  float gain = 1;
  float shift = 0;
  int knot_count = 0;
  Knot knots[most_knots]{};  // NOLINT(modernize-avoid-c-arrays): device code has no std::array.

  /// Whether it is f alone.
  LOCKSTEP_PORTABLE bool plain() const {
    return steepness == 1 && limit == INFINITY && gain == 1 && shift == 0;
  }

  /// Whether f's slope follows from its value.
  LOCKSTEP_PORTABLE bool slope_from_value() const {
    return kind == Kind::relu || kind == Kind::sigmoid || kind == Kind::tanh;
  }

  /// Whether backward reads the output; otherwise it reads the input.
  LOCKSTEP_PORTABLE bool keeps_output() const { return slope_from_value() && plain(); }
};

}  // namespace lockstep
