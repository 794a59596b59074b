#include "core/stop_signals.h"

#include <atomic>
#include <csignal>

namespace lockstep {
namespace {

std::atomic<bool> requested = false;
std::atomic<int> interrupt_count = 0;

void catch_signal(int signal, unsigned flags) {
  struct sigaction action{};
  action.sa_handler = [](int number) {
    requested = true;
    if (number == SIGINT) ++interrupt_count;
  };
  action.sa_flags = static_cast<int>(SA_RESTART | flags);
  sigaction(signal, &action, nullptr);
}

}  // namespace

void catch_stop_signals(std::initializer_list<int> signals) {
  for (const int signal : signals) {
    // Under nohup, a hang-up must go on meaning nothing.
    struct sigaction before{};
    sigaction(signal, nullptr, &before);
    if (signal != SIGHUP || before.sa_handler != SIG_IGN) catch_signal(signal, 0);
  }
}

bool stop_requested() { return requested; }

void catch_interrupts(bool counted) { catch_signal(SIGINT, counted ? 0 : SA_RESETHAND); }

int interrupts() { return interrupt_count; }

}  // namespace lockstep
