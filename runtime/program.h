#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "runtime/ops.h"

namespace lockstep {

/// Work on one lane runs in order; lanes run side by side. On a GPU each is a stream.
enum class Lane : std::uint8_t { compute, communication, input, side };
inline constexpr std::size_t lane_count = 4;

struct Buffer {
  std::size_t bytes = 0;
  /// It keeps its contents between runs, and starts as `initial` and then zeros. Any other
  /// buffer holds memory only from the first op that uses it to the last.
  bool persistent = false;
  std::vector<std::byte> initial{};
};

struct Instruction {
  Op op;
  Lane lane = Lane::compute;
  std::string owner{};          ///< The layer that it serves.
  bool last_pass_only = false;  ///< The earlier passes of a step only gather gradients.
  bool once = false;  ///< It depends on the weights alone, so it need not run for each batch.

  /// Without the absent views.
  Access access() const;
  /// "conv1 conv_backward_data"
  std::string label() const;
  /// Of its products, by the direct method.
  double flops() const;
};

/// One pass over a batch, as a flat list in an order that would be right on a single lane.
struct Program {
  std::vector<Buffer> buffers;
  std::vector<Instruction> instructions;

  View add(Buffer buffer, DataType type = DataType::float32);
  View transient(std::size_t bytes) { return add({.bytes = bytes}); }
  View transient(Index count, DataType type) { return add({.bytes = count * size_of(type)}, type); }
  View persistent(std::size_t bytes) { return add({.bytes = bytes, .persistent = true}); }

  template <class T>
  View constant(const std::vector<T>& values, DataType type = DataType::float32) {
    const auto bytes = std::as_bytes(std::span(values));
    return add({bytes.size(), true, {bytes.begin(), bytes.end()}}, type);
  }
};

}  // namespace lockstep
