#pragma once

#include <string>
#include <vector>

#include "core/fields.h"
#include "core/files.h"
#include "core/value.h"

namespace lockstep {

/// The sections of a file of `[name]` and `key=value` lines. Each is a map whose `key` is its name.
/// A value with commas outside brackets is a list. Comments start with # or ;. A section or a key
/// may come more than once.
std::vector<Value> read_ini(const Path& path);

/// As read_fields, with keys in any letter case. A repeated key is an error.
void read_ini_fields(const Fields& fields, Value section);

/// Keys that are accepted, and change nothing.
Fields ignored(const std::vector<std::string>& keys);

/// Whether it is 0, false or empty.
bool is_off(std::string_view text);
/// A key that can be honoured only if it is off. `why` ends the error.
Field only_off(std::string key, const std::string& why);

}  // namespace lockstep
