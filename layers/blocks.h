#pragma once

#include <string>

#include "core/fields.h"

namespace lockstep {

/// A model's layers as a config gives them.
struct Architecture {
  static constexpr std::size_t most_layers = 10'000;

  Value layers;
  Value blocks{};    ///< By name, lists of layers that can be used like a type of layer.
  Value defaults{};  ///< By type of layer, keys for those that leave them out.
};

/// Unrolls blocks and repeats into a list of plain layers, each with its full dotted name.
Value flatten_layers(const Architecture& architecture);

/// The keys that flatten_layers takes from any entry of a list of layers.
struct Unrolling {
  bool enabled = true;
  int repeat = -1;
  Value first;

  Fields fields();
};

/// Whether a shell pattern matches a dotted name, or that of a block or layer that holds it.
bool name_matches(const std::string& pattern, const std::string& name);

}  // namespace lockstep
