#include "runtime/plan/buckets.h"

#include <algorithm>

namespace lockstep {

std::vector<Range> plan_buckets(const std::vector<Index>& ends) {
  if (ends.empty()) return {};
  // Several buckets, so that most of the traffic starts early; none so small that latency
  // dominates. A bucket closes with the layer that takes it to the target.
  constexpr Index smallest = (256 << 10) / sizeof(float);
  constexpr Index largest = (25 << 20) / sizeof(float);
  const Index target = std::clamp(ends.back() / 8, smallest, largest);

  std::vector<Range> buckets;
  Index begin = 0;
  for (const Index end : ends) {
    // Nothing hides the last one, so they shrink as the end nears.
    const Index enough = std::clamp(ends.back() - end, smallest, target);
    if (end > begin && (end - begin >= enough || end == ends.back())) {
      buckets.push_back({begin, end});
      begin = end;
    }
  }
  return buckets;
}

}  // namespace lockstep
