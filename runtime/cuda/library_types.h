#pragma once

#include "runtime/conversions.h"

namespace lockstep::cuda {

/// cuDNN and cuBLASLt want a product's weights, and their gradient, in the type of its activations.
/// `prepare` gets the op in that form, and the casts around it.
template <class AnyOp, class Prepare>
Kernel with_library_types(const AnyOp& op, const Prepare& prepare) {
  if constexpr (requires { op.type(); }) {
    return in_one_type(op, op.type(), prepare);
  } else {
    return prepare(op);
  }
}

}  // namespace lockstep::cuda
