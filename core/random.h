#pragma once

#include <cmath>
#include <cstdint>
#include <numbers>
#include <string_view>

#include "core/portable.h"

namespace lockstep {

/// Counter-based random numbers. A draw is a function of the path of keys that leads to it, such
/// as seed, layer, step, sample and element, so no generator state is saved or shared.
class Random {
 public:
  LOCKSTEP_PORTABLE explicit Random(std::uint64_t seed = 0) : key_(mix(seed)) {}

  /// An independent stream.
  LOCKSTEP_PORTABLE Random child(Index index) const {
    return Random(key_ ^ mix(static_cast<std::uint64_t>(index)));
  }

  Random child(std::string_view name) const {
    Random stream = child(static_cast<Index>(name.size()));
    for (const char letter : name) stream = stream.child(static_cast<unsigned char>(letter));
    return stream;
  }

  /// Uses 32-bit arithmetic alone, which vectorises and is fast on a GPU.
  LOCKSTEP_PORTABLE std::uint32_t bits(std::uint32_t counter) const {
    const auto low = static_cast<std::uint32_t>(key_);
    const auto high = static_cast<std::uint32_t>(key_ >> 32U);
    return mix32(mix32(counter + low) ^ high);
  }

  /// In [0, 1).
  LOCKSTEP_PORTABLE float uniform(std::uint32_t counter) const {
    return static_cast<float>(static_cast<std::int32_t>(bits(counter) >> 8U)) * 0x1p-24F;
  }

  /// From the standard normal distribution, by Box and Muller's transform.
  float normal(std::uint32_t counter) const {
    const float radius = std::sqrt(-2 * std::log(1 - uniform(2 * counter + 1)));
    return radius * std::cos(2 * std::numbers::pi_v<float> * uniform(2 * counter));
  }

 private:
  // SplitMix64's constants (Steele, Lea and Flood).
  LOCKSTEP_PORTABLE static std::uint64_t mix(std::uint64_t x) {
    x += 0x9e3779b97f4a7c15U;
    x = (x ^ (x >> 30U)) * 0xbf58476d1ce4e5b9U;
    x = (x ^ (x >> 27U)) * 0x94d049bb133111ebU;
    return x ^ (x >> 31U);
  }

  // MurmurHash3's finaliser constants (Appleby).
  LOCKSTEP_PORTABLE static std::uint32_t mix32(std::uint32_t x) {
    x = (x ^ (x >> 16U)) * 0x85ebca6bU;
    x = (x ^ (x >> 13U)) * 0xc2b2ae35U;
    return x ^ (x >> 16U);
  }

  std::uint64_t key_;
};

}  // namespace lockstep
