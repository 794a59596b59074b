#include "core/console.h"

#include <fcntl.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include <algorithm>
#include <cmath>
#include <cstdio>
#include <cstdlib>

#include "core/files.h"

namespace lockstep {
namespace {

// A status line ends in a newline and is erased from below, because mpirun holds back a line
// until it is complete.
constexpr std::string_view erase_line_above = "\033[A\033[K";

int columns_of(int descriptor) {
  winsize size{};
  if (ioctl(descriptor, TIOCGWINSZ, &size) != 0) return 0;
  return size.ws_col > 0 ? size.ws_col : 80;
}

/// mpirun gives a rank a pipe and copies it to its own standard error, so that is the one to ask.
int columns_of_mpirun() {
  const Path parent = fmt::format("/proc/{}", getppid());
  std::error_code error;
  const Path program = std::filesystem::read_symlink(parent / "exe", error).filename();
  if (program != "prterun" && program != "prte" && program != "orterun") return 0;
  if (!std::filesystem::is_character_file(parent / "fd/2", error)) return 0;
  const Descriptor terminal(open((parent / "fd/2").c_str(), O_WRONLY | O_NOCTTY | O_CLOEXEC));
  return columns_of(terminal.get());
}

int terminal_columns() {
  const char* term = std::getenv("TERM");
  if (term != nullptr && std::string_view(term) == "dumb") return 0;
  const int columns = columns_of(STDERR_FILENO);
  return columns > 0 ? columns : columns_of_mpirun();
}

}  // namespace

Console::Console(bool speaks) : speaks_(speaks), columns_(speaks ? terminal_columns() : 0) {}

void Console::bar(double share, std::string_view text) {
  if (columns_ == 0) return;
  // The width does not follow the text, or the bar would jitter.
  const int width = std::clamp(columns_ - 76, 5, 40);
  const std::string filled(std::lround(share * width), '#');
  print_note(fmt::format("[{:-<{}}] {:3.0f}%  {}", filled, width, 100 * share, text)
                 .substr(0, columns_ - 1));
  status_shown_ = true;
}

void Console::print_result(std::string_view line) {
  if (listener_) listener_(line);
  if (!speaks_) return;
  status_shown_ = false;
  fmt::print("{}\n", line);
  if (std::fflush(stdout) != 0) throw_system_error("standard output", "cannot write");
}

void Console::print_note(std::string_view line) {
  if (listener_) listener_(line);
  if (!speaks_) return;
  const std::string text =
      fmt::format("{}{}\n", std::exchange(status_shown_, false) ? erase_line_above : "", line);
  // A full or closed log must not end the training that it describes.
  static_cast<void>(std::fputs(text.c_str(), stderr));
}

}  // namespace lockstep
