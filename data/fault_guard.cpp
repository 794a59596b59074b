#include "data/fault_guard.h"

#include <array>
#include <atomic>
#include <csetjmp>
#include <csignal>
#include <mutex>

namespace lockstep {
namespace {

thread_local sigjmp_buf* recovery = nullptr;
std::array<struct sigaction, NSIG> earlier_actions;

void on_fault(int signal) {
  if (recovery != nullptr) siglongjmp(*recovery, 1);
  // Not ours, so it goes to whoever handled it before.
  sigaction(signal, &earlier_actions[signal], nullptr);
  static_cast<void>(std::raise(signal));
}

void install_handlers() {
  struct sigaction action{};
  action.sa_handler = on_fault;
  action.sa_flags = SA_NODEFER;  // The jump then has no signal mask to restore.
  for (const int signal : {SIGBUS, SIGSEGV, SIGFPE}) {
    sigaction(signal, &action, &earlier_actions[signal]);
  }
}

struct Disarm {
  ~Disarm() { recovery = nullptr; }
};

}  // namespace

bool run_guarded(void (*work)(const void*), const void* argument) {
  static std::once_flag installed;
  std::call_once(installed, install_handlers);
  const Disarm disarm;
  sigjmp_buf jump;
  if (sigsetjmp(jump, 0) != 0) return false;
  recovery = &jump;
  std::atomic_signal_fence(std::memory_order_seq_cst);
  work(argument);
  return true;
}

}  // namespace lockstep
