#pragma once

#include <fmt/format.h>

#include <functional>
#include <string_view>
#include <utility>

namespace lockstep {

/// What the user reads: results on standard output, the rest on standard error.
class Console {
 public:
  /// Only one rank of a job speaks.
  explicit Console(bool speaks);
  /// Hands every line to `listener`, and prints none.
  explicit Console(std::function<void(std::string_view)> listener)
      : listener_(std::move(listener)) {}

  template <class... Args>
  void result(fmt::format_string<Args...> format, Args&&... args) {
    print_result(fmt::format(format, std::forward<Args>(args)...));
  }

  template <class... Args>
  void note(fmt::format_string<Args...> format, Args&&... args) {
    print_note(fmt::format(format, std::forward<Args>(args)...));
  }

  template <class... Args>
  void warn(fmt::format_string<Args...> format, Args&&... args) {
    print_note("warning: " + fmt::format(format, std::forward<Args>(args)...));
  }

  /// The terminal's width, or 0 when standard error goes to a log.
  int columns() const { return columns_; }

  /// Shows a bar and a line of ASCII that the next output replaces. For terminals only.
  void bar(double share, std::string_view text);

 private:
  void print_result(std::string_view line);
  void print_note(std::string_view line);

  std::function<void(std::string_view)> listener_;
  bool speaks_ = false;
  int columns_ = 0;
  bool status_shown_ = false;
};

}  // namespace lockstep
