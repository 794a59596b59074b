#include "data/sampler.h"

#include <algorithm>
#include <bit>
#include <cstdint>
#include <utility>

namespace lockstep {
namespace {

/// Element `position` of a random permutation of [0, count), without storing it: a Feistel network
/// permutes the enclosing power of four, and is applied again until the result is in range.
Index permute(Index position, Index count, Random random) {
  // Networks of only a few bits are visibly biased.
  const auto bits = static_cast<unsigned>(std::bit_width(static_cast<std::uint64_t>(count - 1)));
  const unsigned half = std::max(4U, divide_up(bits, 2U));
  const std::uint64_t mask = (std::uint64_t{1} << half) - 1;
  auto value = static_cast<std::uint64_t>(position);
  do {
    std::uint64_t left = value >> half;
    std::uint64_t right = value & mask;
    for (int round = 0; round < 6; ++round) {
      const std::uint32_t noise = random.child(round).bits(static_cast<std::uint32_t>(right));
      left = std::exchange(right, left ^ (noise & mask));
    }
    value = left << half | right;
  } while (std::cmp_greater_equal(value, count));
  return static_cast<Index>(value);
}

}  // namespace

Index Sampler::steps_per_epoch() const {
  return drop_last ? samples / batch_size : divide_up<Index>(samples, batch_size);
}

int Sampler::capacity() const {
  return static_cast<int>(divide_up<Index>(std::min<Index>(batch_size, samples), ranks));
}

Shard Sampler::shard(Index step) const {
  const Index offset = step % steps_per_epoch() * batch_size;
  const Index global_rows = std::min<Index>(batch_size, samples - offset);
  const Range rows = share_of(global_rows, rank, ranks);
  return {step / steps_per_epoch(), offset, static_cast<int>(global_rows),
          static_cast<int>(rows.begin), static_cast<int>(rows.size())};
}

Index Sampler::sample(const Shard& shard, int row) const {
  const Index position = shard.offset + shard.first_row + row;
  return shuffle ? permute(position, samples, random.child(shard.epoch)) : position;
}

}  // namespace lockstep
