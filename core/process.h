#pragma once

#include <sys/types.h>

#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace lockstep {

/// A program and its arguments. No shell ever reads them.
using Command = std::vector<std::string>;

/// Whether `word` has something in it, and only ASCII letters, digits and `marks`.
bool made_of(std::string_view word, std::string_view marks);

/// For a POSIX shell, which reads back exactly `word`.
std::string shell_quoted(std::string_view word);
std::string shell_line(const Command& command);

/// Runs a program from PATH to its end, with `input` as its standard input. Returns its status.
int run_program(const Command& command, std::string_view input = "");

/// A program in a session of its own, so that a terminal's Ctrl-C does not reach it.
class Child {
 public:
  /// It gets `orphan_signal` if this process dies first.
  Child(const Command& command, int orphan_signal);
  Child(const Child&) = delete;
  Child& operator=(const Child&) = delete;
  ~Child() { end(); }

  /// Waits at most `seconds`. Gives the status as a shell would, if the program has ended.
  std::optional<int> wait(double seconds);
  void signal(int number) const;
  /// Asks it to end, and soon after kills its process group.
  void end();

 private:
  pid_t id_;
  std::optional<int> status_;
};

}  // namespace lockstep
