#include "cluster/outcome.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cstdlib>
#include <nlohmann/json.hpp>

#include "core/error.h"
#include "core/host.h"
#include "core/ticker.h"

namespace lockstep {

using Json = nlohmann::ordered_json;

// NOLINTNEXTLINE: the library's macro.
NLOHMANN_JSON_SERIALIZE_ENUM(Outcome::State, {{Outcome::State::unfinished, "unfinished"},
                                              {Outcome::State::done, "done"},
                                              {Outcome::State::stopped, "stopped"},
                                              {Outcome::State::diverged, "diverged"}})

std::optional<Outcome> read_outcome(const Path& folder) {
  try {
    const Json record = Json::parse(read_file(outcome_path(folder), 1 << 20));
    return Outcome{record.at("state"), record.at("attempt"), record.at("step"),
                   record.at("ranks"), record.at("device"),  record.at("owner")};
  } catch (const std::exception&) {
    return std::nullopt;
  }
}

Claim::Claim(const Path& folder, Outcome outcome, double pulse)
    : folder_(folder), outcome_(std::move(outcome)) {
  if (const char* attempt = std::getenv(attempt_variable)) outcome_.attempt = attempt;
  outcome_.owner = fmt::format("process {} on {}", getpid(), host_name());
  write();
  pulse_ = every(pulse,
                 [path = outcome_path(folder)] { utimensat(AT_FDCWD, path.c_str(), nullptr, 0); });
}

void Claim::check() const {
  const std::optional<Outcome> found = read_outcome(folder_);
  if (found && found->owner != outcome_.owner) {
    throw Failure("{}: another job has taken the folder over{}", folder_.string(),
                  found->owner.empty() ? "" : fmt::format(" ({})", found->owner));
  }
}

void Claim::settle(Outcome::State state, Index step) {
  check();
  pulse_ = {};
  outcome_.state = state;
  outcome_.step = step;
  outcome_.owner.clear();
  write();
}

// A batch script matches the start of the line, so the first two keys keep their places.
void Claim::write() const {
  const Json record{{"state", outcome_.state},   {"attempt", outcome_.attempt},
                    {"step", outcome_.step},     {"ranks", outcome_.ranks},
                    {"device", outcome_.device}, {"owner", outcome_.owner}};
  write_atomically(outcome_path(folder_),
                   record.dump(-1, ' ', false, Json::error_handler_t::replace) + "\n");
}

}  // namespace lockstep
