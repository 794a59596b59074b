#pragma once

#include "core/files.h"

namespace lockstep {

/// A text file as UTF-8 with no byte-order mark, and with lines that end in \n, however an editor
/// saved it. One that is not text, or is longer than `limit`, is an InputError.
std::string read_text(const Path& path, std::size_t limit);

}  // namespace lockstep
