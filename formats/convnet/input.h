#pragma once

#include <string>
#include <vector>

#include "core/shape.h"
#include "core/value.h"

namespace lockstep::convnet {

/// The first value of a key, which is given in lower case, before the section's type is known.
const Value* peek(const Value& section, std::string_view key);

/// cuda-convnet learns the input's size from its data provider, so a layer file may lack it.
Shape input_of(const std::vector<Value>& sections, std::vector<std::string>& notes);

}  // namespace lockstep::convnet
