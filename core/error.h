#pragma once

#include <fmt/format.h>

#include <cstdint>
#include <stdexcept>
#include <string>
#include <utility>

namespace lockstep {

enum class ExitStatus : std::uint8_t { done = 0, failure = 1, bad_input = 2, stopped = 75 };

/// A message for the user: the place, what was found, what was expected and the cure.
class Error : public std::runtime_error {
 public:
  Error(ExitStatus status, const std::string& message)
      : std::runtime_error(message), status_(status) {}

  ExitStatus status() const { return status_; }

 private:
  ExitStatus status_;
};

/// Bad usage, config or data.
class InputError : public Error {
 public:
  template <class... Args>
  explicit InputError(fmt::format_string<Args...> format, Args&&... args)
      : Error(ExitStatus::bad_input, fmt::format(format, std::forward<Args>(args)...)) {}
};

/// Something broke while running.
class Failure : public Error {
 public:
  template <class... Args>
  explicit Failure(fmt::format_string<Args...> format, Args&&... args)
      : Error(ExitStatus::failure, fmt::format(format, std::forward<Args>(args)...)) {}
};

inline ExitStatus status_of(const std::exception& exception) {
  const auto* error = dynamic_cast<const Error*>(&exception);
  return error != nullptr ? error->status() : ExitStatus::failure;
}

}  // namespace lockstep
