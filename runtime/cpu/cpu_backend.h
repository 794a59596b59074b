#pragma once

#include <memory>

#include "runtime/backend.h"
#include "runtime/collective.h"

namespace lockstep {

/// Runs on the calling thread and `threads - 1` more. `collective` must outlive it, and may be
/// null if no allreduce will run.
std::unique_ptr<Backend> make_cpu_backend(int threads, Collective* collective = nullptr);

/// With their versions.
std::string cpu_libraries();

}  // namespace lockstep
