#pragma once

#include "core/files.h"
#include "runtime/tuner.h"

// Keeps the choices that were made by timing: for this user, so that the next job starts at once
// and gets the same bits, and in the run folder, so that a resumed job does on any machine.
namespace lockstep {

inline Path choices_path(const Path& run_folder) { return run_folder / "plans.json"; }

/// The run folder's, and then the user's cache's. A file that is missing or damaged has none.
Choices known_choices(const Path& run_folder);
/// Adds to those in the file.
void save_choices(const Path& path, const Choices& choices);
/// The same for the cache, unless that cannot be written.
void cache_choices(const Choices& choices);

std::string encode_choices(const Choices& choices);
Choices decode_choices(const std::string& text);

}  // namespace lockstep
