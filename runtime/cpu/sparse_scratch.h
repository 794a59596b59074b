#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>

#include "runtime/ops.h"

// The working memory of sparse_convolution.cpp.
namespace lockstep::cpu {

/// The sizes of one thread's scratch arrays, in 4-byte words.
struct Layout {
  static constexpr Index line = 16;

  explicit Layout(const Convolution& conv)
      : filters(conv.out_channels),
        patch(conv.taps()),
        // An odd number of cache lines spreads a column over all of the cache's sets.
        stride((divide_up(patch, line) | 1) * line),
        // The slice of the block that one pass of `multiply` reads fills most of the L1 cache.
        block(8192 / std::min<Index>(round_up(patch, line), 128)) {}

  Index entries() const { return round_up((block + 1) * filters, line) + line; }
  Index starts() const { return round_up(std::max(block, filters), line); }
  Index words() const { return (filters + block) * stride + 4 * entries() + 2 * starts(); }

  Index filters, patch, stride, block;
};

/// Row r holds the entries from starts[r] to ends[r].
struct SparseRows {
  float* values;
  std::int32_t* columns;
  std::int32_t* starts;
  std::int32_t* ends;
};

struct Scratch {
  Scratch(const Layout& layout, std::byte* workspace, Index part)
      : filters(reinterpret_cast<float*>(workspace) + part * layout.words()),
        patches(filters + layout.filters * layout.stride),
        values(patches + layout.block * layout.stride),
        sorted_values(values + layout.entries()),
        columns(reinterpret_cast<std::int32_t*>(sorted_values + layout.entries())),
        sorted_columns(columns + layout.entries()),
        starts(sorted_columns + layout.entries()),
        ends(starts + layout.starts()) {}

  float *filters, *patches, *values, *sorted_values;
  std::int32_t *columns, *sorted_columns, *starts, *ends;
};

}  // namespace lockstep::cpu
