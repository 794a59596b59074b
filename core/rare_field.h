#pragma once

#include "core/fields.h"

namespace lockstep {

/// A key that few configs need, and that a resolved config leaves out while it is `usual`.
inline Field rare(std::string name, Codec codec, const std::string& usual,
                  const std::string& meaning) {
  codec.write = [usual, write = std::move(codec.write)] {
    Value value = write();
    return value.is(Value::Kind::scalar) && value.text == usual ? Value{} : value;
  };
  return optional(std::move(name), std::move(codec), meaning + " If left out: `" + usual + "`.");
}

}  // namespace lockstep
