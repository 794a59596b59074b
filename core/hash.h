#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

namespace lockstep {

std::uint64_t hash_bytes(std::span<const std::byte> bytes, std::uint64_t seed = 0);

/// XXH3 of a contiguous range. Passing one hash as the next one's seed chains them.
template <class Values>
std::uint64_t hash_of(const Values& values, std::uint64_t seed = 0) {
  return hash_bytes(std::as_bytes(std::span(values)), seed);
}

}  // namespace lockstep
