#pragma once

#include "core/portable.h"

namespace lockstep::cuda {

/// The launch geometry of a body that works alone: each thread takes every `threads * blocks`-th
/// item.
struct Grid {
  static constexpr int threads = 256;
  static constexpr Index most_blocks = 4096;

  Index items = 0;

  LOCKSTEP_PORTABLE Index blocks() const {
    const auto wanted = divide_up<Index>(items, threads);
    return wanted < most_blocks ? wanted : most_blocks;
  }

  template <class Body>
  LOCKSTEP_PORTABLE void run_thread(Index block, Index thread, const Body& body) const {
    const Index stride = blocks() * threads;
    for (Index item = block * threads + thread; item < items; item += stride) body(item);
  }
};

/// That of a body whose threads add up together. Each of a block's Grid::threads calls `gather`,
/// which fills its part of a Body::Shared, and when all have, `finish`.
struct Blocks {
  Index count = 0;
};

}  // namespace lockstep::cuda
