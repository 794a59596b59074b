#pragma once

#include <string>

#include "core/files.h"
#include "core/value.h"

namespace lockstep {

/// Parses one YAML document strictly: a repeated key is an error. `source` names it in errors.
Value parse_yaml(const std::string& text, const std::string& source);
Value load_yaml(const Path& path);
std::string to_yaml(const Value& value);

/// Applies `key=value`. The key is a dotted path, in which a list's item is named by its position
/// from 0 or by its `name`.
void apply_override(Value& root, const std::string& argument);

}  // namespace lockstep
