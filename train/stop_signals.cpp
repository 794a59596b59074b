#include "train/stop_signals.h"

#include <atomic>
#include <csignal>
#include <initializer_list>

namespace lockstep {
namespace {

std::atomic<bool> requested = false;

}  // namespace

void catch_stop_signals() {
  for (const int signal : {SIGUSR1, SIGTERM, SIGINT}) {
    struct sigaction action{};
    action.sa_handler = [](int) { requested = true; };
    action.sa_flags = static_cast<int>(signal == SIGINT ? SA_RESTART | SA_RESETHAND : SA_RESTART);
    sigaction(signal, &action, nullptr);
  }
}

bool stop_requested() { return requested; }

}  // namespace lockstep
