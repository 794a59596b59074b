#pragma once

#include <omp.h>

#include <algorithm>

#include "runtime/backend.h"

namespace lockstep::cpu {

/// How many threads a loop over `elements` floats is worth. Waking one costs microseconds.
inline int threads_for(Index elements) {
  constexpr Index least_per_thread = 4096;
  return static_cast<int>(std::clamp<Index>(elements / least_per_thread, 1, omp_get_max_threads()));
}

/// Runs work(part) for each of `parts`, a thread each.
template <class Work>
void run_parts(int parts, const Work& work) {
  if (parts == 1) {
    work(0);
    return;
  }
  // The team keeps its full size, since OpenMP ends and restarts threads when that changes.
#pragma omp parallel for schedule(static)
  for (int part = 0; part < parts; ++part) work(part);
}

/// Does the part of an op that falls in a range of its items: elements, rows or samples.
template <class AnyOp>
using Loop = void (*)(const AnyOp&, const Addresses&, Range);

/// Shares `items`, of `item_size` floats each, among the threads.
template <class AnyOp>
Kernel threaded(const AnyOp& op, Index items, Index item_size, Loop<AnyOp> loop,
                std::size_t scratch_bytes = 0) {
  const int parts = threads_for(items * item_size);
  // Threads that map single elements must not share a cache line.
  const Index block = item_size == 1 ? 64 : 1;
  return {0,
          [=](const Addresses& at) -> Launch {
            return [=] {
              run_parts(parts, [&](int part) {
                const Range blocks = share_of(divide_up(items, block), part, parts);
                loop(op, at.seen_by(part),
                     {blocks.begin * block, std::min(items, blocks.end * block)});
              });
            };
          },
          scratch_bytes};
}

/// Runs one of the bodies of bindings.h over `items` of `item_size` floats each.
template <auto bind, class AnyOp>
Kernel threaded_body(const AnyOp& op, Index items, Index item_size) {
  const Loop<AnyOp> loop = [](const AnyOp& any, const Addresses& at, Range range) {
    const auto body = bind(any, at);
    for (Index i = range.begin; i < range.end; ++i) body(i);
  };
  return threaded(op, items, item_size, loop);
}

/// Runs one of the bodies of bindings.h over its few items, on the calling thread.
template <class AnyOp, class Body>
Kernel serial(const AnyOp& op, Index items, Body (*bind)(const AnyOp&, const Addresses&)) {
  return {0, [=](const Addresses& at) -> Launch {
            return [items, body = bind(op, at)] {
              for (Index i = 0; i < items; ++i) body(i);
            };
          }};
}

}  // namespace lockstep::cpu
