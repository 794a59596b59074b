#include "core/process.h"

#include <fcntl.h>
#include <fmt/ranges.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cctype>
#include <cerrno>
#include <csignal>
#include <cstdio>
#include <memory>
#include <thread>

#include "core/files.h"
#include "core/stopwatch.h"

namespace lockstep {
namespace {

/// With an `orphan_signal`, the program also gets a session of its own.
pid_t start(Command command, std::string_view input, int orphan_signal) {
  std::vector<char*> words;
  for (std::string& word : command) words.push_back(word.data());
  words.push_back(nullptr);

  const auto close_file = [](std::FILE* file) { static_cast<void>(std::fclose(file)); };
  const std::unique_ptr<std::FILE, decltype(close_file)> text(
      input.empty() ? std::fopen("/dev/null", "re") : std::tmpfile());
  std::array<int, 2> ends{};
  if (!text || pipe2(ends.data(), O_CLOEXEC) != 0) throw_system_error(command[0], "cannot run");
  const Descriptor failures(ends[0]);
  Descriptor report(ends[1]);
  const Descriptor source(fcntl(fileno(text.get()), F_DUPFD_CLOEXEC, 3));
  write_all(source, command[0], input);
  lseek(source.get(), 0, SEEK_SET);

  const pid_t id = fork();
  if (id < 0) throw_system_error(command[0], "cannot run");
  if (id == 0) {
    if (orphan_signal != 0) {
      setsid();
      prctl(PR_SET_PDEATHSIG, orphan_signal);
    }
    dup2(source.get(), STDIN_FILENO);
    execvp(words[0], words.data());
    _exit(write(report.get(), &errno, sizeof errno) > 0 ? 127 : 126);
  }
  report = Descriptor();
  if (int error = 0; read(failures.get(), &error, sizeof error) > 0) {
    waitpid(id, nullptr, 0);
    errno = error;
    throw_system_error(command[0], "cannot run");
  }
  return id;
}

std::optional<int> reap(pid_t id, int options) {
  int status = 0;
  if (waitpid(id, &status, options) != id) return std::nullopt;
  return WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
}

}  // namespace

bool made_of(std::string_view word, std::string_view marks) {
  return !word.empty() && std::ranges::all_of(word, [=](char letter) {
    return std::isalnum(static_cast<unsigned char>(letter)) != 0 || marks.contains(letter);
  });
}

std::string shell_quoted(std::string_view word) {
  if (made_of(word, "%+,-./:=@_")) return std::string(word);
  std::string quoted = "'";
  for (const char letter : word) {
    quoted += letter;
    if (letter == '\'') quoted += "\\''";
    // sbatch refuses a script in which a line feed follows one.
    if (letter == '\r') quoted += "''";
  }
  return quoted + "'";
}

std::string shell_line(const Command& command) {
  Command words(command.size());
  std::ranges::transform(command, words.begin(), shell_quoted);
  return fmt::format("{}", fmt::join(words, " "));
}

int run_program(const Command& command, std::string_view input) {
  return reap(start(command, input, 0), 0).value_or(1);
}

Child::Child(const Command& command, int orphan_signal) : id_(start(command, "", orphan_signal)) {}

std::optional<int> Child::wait(double seconds) {
  for (const Stopwatch watch; !status_ && watch.seconds() < seconds;) {
    std::this_thread::sleep_for(std::chrono::milliseconds(10));
    status_ = reap(id_, WNOHANG);
  }
  return status_;
}

void Child::signal(int number) const {
  if (!status_) kill(id_, number);
}

void Child::end() {
  signal(SIGTERM);
  if (wait(2)) return;
  kill(-id_, SIGKILL);
  status_ = reap(id_, 0);
}

}  // namespace lockstep
