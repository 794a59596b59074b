#pragma once

#include <string>

#include "core/fields.h"
#include "formats/imported.h"

namespace lockstep::convnet {

/// An activation layer, or none if `type` is empty.
struct Neuron {
  std::string type{};
  Settings settings{};
};

/// Reads `relu`, `tanh[1.7,0.66]` and the like.
Codec neuron_codec(Neuron& neuron);

}  // namespace lockstep::convnet
