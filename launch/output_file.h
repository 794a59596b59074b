#pragma once

#include <algorithm>
#include <array>

#include "core/error.h"
#include "core/files.h"

namespace lockstep {

/// Writes the file that `option` names, whole or not at all, and never over a run's own files.
inline void write_output(const Path& path, std::string_view option, std::string_view contents) {
  namespace fs = std::filesystem;
  constexpr std::array kept{".safetensors", ".jsonl", ".json", ".yaml", ".mdb"};
  if (!path.has_filename() || (fs::exists(path) && !fs::is_regular_file(path))) {
    throw InputError("{} must name a file, but is '{}'", option, path.string());
  }
  if (fs::exists(path) && std::ranges::contains(kept, path.extension().string())) {
    throw InputError("{}: {} may not replace a {} file; choose another name", path.string(), option,
                     path.extension().string());
  }
  make_directories(fs::absolute(path).parent_path());
  write_atomically(path, contents);
}

}  // namespace lockstep
