#pragma once

#include <cstddef>
#include <span>

#include "core/data_type.h"

namespace lockstep {

/// Every buffer and every slice of an arena starts on this boundary, which cuBLASLt assumes.
inline constexpr std::size_t alignment = 256;

/// A slice of one of a program's buffers. The default is "absent", as for a layer with no bias.
struct View {
  static constexpr int absent = -1;
  /// In place of a buffer: the copies in another type that a kernel keeps in its workspace.
  static constexpr int converted = -2;

  int buffer = absent;
  std::size_t offset = 0;
  std::size_t bytes = 0;
  DataType type = DataType::float32;  ///< It means nothing for a view of structs.

  explicit operator bool() const { return buffer != absent; }
  Index count() const { return static_cast<Index>(bytes / size_of(type)); }

  /// In bytes.
  View slice(std::size_t start, std::size_t size) const {
    return {buffer, offset + start, size, type};
  }

  /// In elements. Part of an absent view is absent.
  View part(Range range) const {
    return *this ? slice(range.begin * size_of(type), range.size() * size_of(type)) : View{};
  }
};

/// Where one op finds its views and its workspace, once memory is planned.
struct Addresses {
  std::span<std::byte* const> buffers;
  std::byte* workspace = nullptr;
  std::byte* converted = nullptr;
  std::byte* scratch = nullptr;  ///< The first thread's...
  std::size_t scratch_step = 0;  ///< ...and the distance to the next one's.

  /// With that thread's scratch as the first.
  Addresses seen_by(int thread) const {
    return {buffers, workspace, converted, scratch + thread * scratch_step, scratch_step};
  }
  float* scratch_floats() const { return reinterpret_cast<float*>(scratch); }

  /// Null for an absent view.
  template <class T = float>
  T* of(const View& view) const {
    if (!view) return nullptr;
    std::byte* start = view.buffer == View::converted ? converted : buffers[view.buffer];
    return reinterpret_cast<T*>(start + view.offset);
  }

  Array array(const View& view) const { return {of<std::byte>(view), view.type}; }
};

}  // namespace lockstep
