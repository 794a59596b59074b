#pragma once

#include <string>
#include <vector>

#include "core/console.h"
#include "core/files.h"
#include "core/value.h"

namespace lockstep {

/// `path`, or if there is no such file here, the copy of `configs/...` or `cluster/...` that was
/// installed with the program. It says when it takes that.
Path own_or_shipped(const Path& path, Console& console);

/// A config file laid over those that it `extends`, and then each `key=value` in turn. Whatever
/// comes later also removes the earlier keys that it would contradict.
Value assemble_config(const Path& path, const std::vector<std::string>& overrides);
/// Only the second part of that.
void apply_overrides(Value& root, const std::vector<std::string>& overrides);

}  // namespace lockstep
