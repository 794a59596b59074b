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

int Sampler::passes() const {
  if (most_rows == 0) return 1;
  return static_cast<int>(
      divide_up(std::min<Index>(batch_size, samples), Index{ranks} * most_rows));
}

int Sampler::capacity() const {
  return static_cast<int>(divide_up(std::min<Index>(batch_size, samples), Index{ranks} * passes()));
}

Shard Sampler::shard(Index pass) const {
  const Index step = pass / passes();
  const Index offset = step % steps_per_epoch() * batch_size;
  const Index global_rows = std::min<Index>(batch_size, samples - offset);
  const Range all = share_of(global_rows, pass % passes(), passes());
  const Range own = share_of(all.size(), rank, ranks);
  return {step,
          static_cast<int>(pass % passes()),
          step / steps_per_epoch(),
          offset,
          static_cast<int>(global_rows),
          static_cast<int>(all.size()),
          static_cast<int>(all.begin + own.begin),
          static_cast<int>(own.size())};
}

Index Sampler::partner(const Shard& shard, int row) const {
  const int other = (shard.first_row + row) % 2 == 0 ? row + 1 : row - 1;
  return shard.first_row + other < shard.global_rows ? sample(shard, other) : -1;
}

Index Sampler::sample(const Shard& shard, int row) const {
  const Index position = shard.offset + shard.first_row + row;
  return shuffle ? permute(position, samples, random.child(shard.epoch)) : position;
}

}  // namespace lockstep
