#pragma once

#include <cstddef>
#include <cstdint>
#include <cstring>

#include "core/portable.h"

#ifdef __CUDACC__
#include <cuda_bf16.h>
#include <cuda_fp16.h>
#endif

namespace lockstep {

enum class DataType : std::uint8_t { uint8, float32, bfloat16, float16, float64 };

LOCKSTEP_PORTABLE constexpr std::size_t size_of(DataType type) {
  if (type == DataType::uint8) return 1;
  if (type == DataType::float64) return 8;
  return type == DataType::float32 ? 4 : 2;
}

template <class To, class From>
LOCKSTEP_PORTABLE To same_bits(From from) {
  To to;  // Device code has no std::bit_cast.
  memcpy(&to, &from, sizeof to);
  return to;
}

LOCKSTEP_PORTABLE float from_bfloat16(std::uint16_t bits) {
  return same_bits<float>(std::uint32_t{bits} << 16U);
}

/// Rounds to the nearest, and to even on a tie.
LOCKSTEP_PORTABLE std::uint16_t to_bfloat16(float value) {
#if defined(__CUDA_ARCH__) && __CUDA_ARCH__ >= 800
  return __bfloat16_as_ushort(__float2bfloat16_rn(value));
#else
  const auto bits = same_bits<std::uint32_t>(value);
  const bool nan = (bits & 0x7fffffffU) > 0x7f800000U;
  return static_cast<std::uint16_t>(nan ? 0x7fc0U : (bits + 0x7fffU + (bits >> 16U & 1U)) >> 16U);
#endif
}

#ifdef __CUDACC__
using Half = __half;
#else
__extension__ using Half = _Float16;
#endif

LOCKSTEP_PORTABLE float from_float16(std::uint16_t bits) {
  Half half;
  memcpy(static_cast<void*>(&half), &bits, sizeof half);
  return static_cast<float>(half);
}

LOCKSTEP_PORTABLE std::uint16_t to_float16(float value) {
  return same_bits<std::uint16_t>(static_cast<Half>(value));
}

/// Bytes or floats of up to 32 bits, whose type is known only at run time.
struct Array {
  void* data = nullptr;
  DataType type = DataType::float32;

  LOCKSTEP_PORTABLE explicit operator bool() const { return data != nullptr; }

  LOCKSTEP_PORTABLE float operator[](Index i) const {
    if (type == DataType::float32) return static_cast<const float*>(data)[i];
    if (type == DataType::uint8) return static_cast<const std::uint8_t*>(data)[i];
    const std::uint16_t bits = static_cast<const std::uint16_t*>(data)[i];
    return type == DataType::bfloat16 ? from_bfloat16(bits) : from_float16(bits);
  }

  /// Not for bytes.
  LOCKSTEP_PORTABLE void set(Index i, float value) const {
    if (type == DataType::float32) {
      static_cast<float*>(data)[i] = value;
    } else {
      static_cast<std::uint16_t*>(data)[i] =
          type == DataType::bfloat16 ? to_bfloat16(value) : to_float16(value);
    }
  }
};

}  // namespace lockstep
