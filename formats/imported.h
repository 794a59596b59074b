#pragma once

#include <string>
#include <vector>

#include "core/tensor.h"
#include "core/value.h"

namespace lockstep {

/// Another system's model in Lockstep's terms.
struct Imported {
  /// As a user would write it, without `model.weights` and `run.dir`. Each layer's `place` is its
  /// line in the other system's file.
  Value config = Value::map();
  Tensors tensors{};  ///< In PyTorch's names and layouts; empty if no weights were given.
  std::vector<std::string> notes{};  ///< What the user should know of the result.
};

}  // namespace lockstep
