#include "train/choices.h"

#include <cstdlib>
#include <nlohmann/json.hpp>

#include "core/error.h"

namespace lockstep {
namespace {

Path cache_folder() {
  if (const char* cache = std::getenv("XDG_CACHE_HOME")) return Path(cache) / "lockstep";
  const char* home = std::getenv("HOME");
  return home != nullptr ? Path(home) / ".cache/lockstep" : Path();
}

Choices read_choices(const Path& path) {
  try {
    return decode_choices(read_file(path, 64 << 20));
  } catch (const std::exception&) {
    return {};
  }
}

}  // namespace

std::string encode_choices(const Choices& choices) {
  return nlohmann::json(choices).dump(1) + "\n";
}

Choices decode_choices(const std::string& text) { return nlohmann::json::parse(text); }

Choices known_choices(const Path& run_folder) {
  Choices choices = read_choices(choices_path(run_folder));
  if (!cache_folder().empty()) choices.merge(read_choices(choices_path(cache_folder())));
  return choices;
}

void save_choices(const Path& path, const Choices& choices) {
  const Choices before = read_choices(path);
  Choices all = before;
  all.insert(choices.begin(), choices.end());
  if (all != before) write_atomically(path, encode_choices(all));
}

void cache_choices(const Choices& choices) {
  const Path folder = cache_folder();
  if (folder.empty() || choices.empty()) return;
  try {
    make_directories(folder);
    const Descriptor lock = try_lock(folder / ".lock");
    if (lock.get() >= 0) save_choices(choices_path(folder), choices);
  } catch (const Error&) {  // NOLINT(bugprone-empty-catch): the next job only has to time again.
  }
}

}  // namespace lockstep
