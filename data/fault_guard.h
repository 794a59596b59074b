#pragma once

namespace lockstep {

bool run_guarded(void (*work)(const void*), const void* argument);

/// Runs `work`, and returns false if it crashed. LMDB trusts its file, so a damaged or shortened
/// one shows as a bad address. No destructor in `work` runs after a crash.
template <class Work>
bool survives_faults(const Work& work) {
  return run_guarded([](const void* any) { (*static_cast<const Work*>(any))(); }, &work);
}

}  // namespace lockstep
