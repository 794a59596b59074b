#pragma once

#include <cstdint>

#include "core/data_type.h"

// A pack stays in registers only if every loop over it is unrolled, as short ones are anyway.
#ifdef __CUDA_ARCH__
#define LOCKSTEP_UNROLL _Pragma("unroll")
#define LOCKSTEP_KEEP_ROLLED _Pragma("unroll 1")
#else
#define LOCKSTEP_UNROLL
#define LOCKSTEP_KEEP_ROLLED
#endif

// How a body reaches memory: a value at a time, or eight in accesses of 16 bytes. Bodies are
// written once, over either.
namespace lockstep::cuda {

/// std::array's members are not device functions.
template <class T, int count>
struct Several {
  T values[count];  // NOLINT(modernize-avoid-c-arrays)

  LOCKSTEP_PORTABLE T& operator[](int i) { return values[i]; }
  LOCKSTEP_PORTABLE const T& operator[](int i) const { return values[i]; }
};

/// For any type and any place.
struct Narrow {
  static constexpr int width = 1;
  using Pack = Several<float, 1>;
  using Stored = float;

  template <class T>
  LOCKSTEP_PORTABLE static Several<T, 1> read(const T* array, Index at) {
    return {{array[at]}};
  }
  template <class T>
  LOCKSTEP_PORTABLE static void write(T* array, Index at, const Several<T, 1>& one) {
    array[at] = one[0];
  }
  LOCKSTEP_PORTABLE static Stored fetch(Array array, Index at) { return array[at]; }
  LOCKSTEP_PORTABLE static float widen(Stored value, int /*lane*/) { return value; }
  LOCKSTEP_PORTABLE static Pack load(Array array, Index at) { return {{array[at]}}; }
  LOCKSTEP_PORTABLE static void store(Array array, Index at, const Pack& pack) {
    array.set(at, pack[0]);
  }
};

struct __attribute__((may_alias, aligned(16))) SixteenBytes {
  std::uint32_t a, b, c, d;
};

/// For arrays of `type`, at multiples of eight.
template <DataType type>
struct Wide {
  static constexpr int width = 8;
  using Pack = Several<float, width>;
  /// An item as memory has it. Widening it would wait for the load.
  using Stored = Several<std::uint32_t, width * size_of(type) / 4>;

  template <class T, int count = width>
  LOCKSTEP_PORTABLE static Several<T, count> read(const T* array, Index at) {
    Several<T, count> all;
    constexpr int run = 16 / sizeof(T);
    for (int i = 0; i < count; i += run) {
      const SixteenBytes bytes = *reinterpret_cast<const SixteenBytes*>(array + at + i);
      memcpy(&all[i], &bytes, sizeof bytes);
    }
    return all;
  }

  template <class T>
  LOCKSTEP_PORTABLE static void write(T* array, Index at, const Several<T, width>& all) {
    constexpr int run = 16 / sizeof(T);
    for (int i = 0; i < width; i += run) {
      SixteenBytes bytes;
      memcpy(&bytes, &all[i], sizeof bytes);
      *reinterpret_cast<SixteenBytes*>(array + at + i) = bytes;
    }
  }

  LOCKSTEP_PORTABLE static Stored fetch(Array array, Index at) {
    const void* start = static_cast<const char*>(array.data) + at * size_of(type);
    return read<std::uint32_t, sizeof(Stored) / 4>(static_cast<const std::uint32_t*>(start), 0);
  }

  LOCKSTEP_PORTABLE static float widen(const Stored& words, int lane) {
    if constexpr (type == DataType::float32) {
      return same_bits<float>(words[lane]);
    } else {
      const auto bits = static_cast<std::uint16_t>(words[lane / 2] >> (lane % 2 * 16));
      return type == DataType::bfloat16 ? from_bfloat16(bits) : from_float16(bits);
    }
  }

  LOCKSTEP_PORTABLE static Pack load(Array array, Index at) {
    const Stored words = fetch(array, at);
    Pack pack;
    for (int i = 0; i < width; ++i) pack[i] = widen(words, i);
    return pack;
  }

  LOCKSTEP_PORTABLE static void store(Array array, Index at, const Pack& pack) {
    if constexpr (type == DataType::float32) {
      write(static_cast<float*>(array.data), at, pack);
    } else {
      Several<std::uint16_t, width> bits;
      for (int i = 0; i < width; ++i) {
        bits[i] = type == DataType::bfloat16 ? to_bfloat16(pack[i]) : to_float16(pack[i]);
      }
      write(static_cast<std::uint16_t*>(array.data), at, bits);
    }
  }
};

template <class A>
LOCKSTEP_PORTABLE A::Pack read_or_zeros(const float* array, Index at) {
  return array != nullptr ? A::read(array, at) : typename A::Pack{};
}

template <class A>
LOCKSTEP_PORTABLE A::Pack load_or_zeros(Array array, Index at) {
  return array ? A::load(array, at) : typename A::Pack{};
}

}  // namespace lockstep::cuda
