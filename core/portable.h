#pragma once

#include <cstdint>

/// Marks a function that both CPU loops and CUDA kernels call.
#ifdef __CUDACC__
#define LOCKSTEP_PORTABLE __host__ __device__ inline
#else
#define LOCKSTEP_PORTABLE inline
#endif

namespace lockstep {

/// Counts and indexes elements and samples, which can outgrow 32 bits.
using Index = std::int64_t;

template <class T>
LOCKSTEP_PORTABLE constexpr T divide_up(T value, T divisor) {
  return (value + divisor - 1) / divisor;
}

template <class T>
LOCKSTEP_PORTABLE constexpr T round_up(T value, T multiple) {
  return divide_up(value, multiple) * multiple;
}

struct Range {
  Index begin = 0;
  Index end = 0;

  LOCKSTEP_PORTABLE Index size() const { return end - begin; }
};

/// One of `parts` consecutive ranges that cover [0, count) and differ in size by at most one.
LOCKSTEP_PORTABLE Range share_of(Index count, Index part, Index parts) {
  return {divide_up(count * part, parts), divide_up(count * (part + 1), parts)};
}

}  // namespace lockstep
