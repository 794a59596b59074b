#pragma once

#include <cstddef>
#include <span>

#include "core/portable.h"

namespace lockstep {

/// Every buffer and every slice of an arena starts on this boundary, which cuBLASLt assumes.
inline constexpr std::size_t alignment = 256;

/// A slice of one of a program's buffers. The default is "absent", as for a layer with no bias.
struct View {
  int buffer = -1;
  std::size_t offset = 0;
  std::size_t bytes = 0;

  explicit operator bool() const { return buffer >= 0; }
  Index floats() const { return static_cast<Index>(bytes / sizeof(float)); }
  View slice(std::size_t start, std::size_t size) const { return {buffer, offset + start, size}; }
};

/// Where one op finds its views and its workspace, once memory is planned.
struct Addresses {
  std::span<std::byte* const> buffers;
  std::byte* workspace = nullptr;

  /// Null for an absent view.
  template <class T = float>
  T* of(const View& view) const {
    return view ? reinterpret_cast<T*>(buffers[view.buffer] + view.offset) : nullptr;
  }
};

}  // namespace lockstep
