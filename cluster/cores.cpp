#include "cluster/cores.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>
#include <map>

#include "core/text.h"

namespace lockstep {
namespace {

/// For each core in use, how many ranks are bound to it.
std::map<int, int> tenants_of(const std::vector<CoreSet>& node_ranks) {
  std::map<int, int> tenants;
  for (const CoreSet& cores : node_ranks) {
    for (const int core : cores) ++tenants[core];
  }
  return tenants;
}

}  // namespace

std::string encode_cores(const CoreSet& cores) { return fmt::format("{}", fmt::join(cores, ",")); }

CoreSet decode_cores(const std::string& text) {
  CoreSet cores;
  for (const std::string& number : split(text, ',')) cores.push_back(std::stoi(number));
  return cores;
}

std::string describe_cores(const CoreSet& cores) {
  CoreSet sorted = cores;
  std::ranges::sort(sorted);
  std::vector<std::string> runs;
  for (auto first = sorted.begin(); first != sorted.end();) {
    auto last = first;
    while (last + 1 != sorted.end() && last[1] == *last + 1) ++last;
    runs.push_back(last == first ? std::to_string(*first) : fmt::format("{}-{}", *first, *last));
    first = last + 1;
  }
  return fmt::format("{}", fmt::join(runs, ","));
}

CoreSet nearest_cores(const CoreSet& bound, const CoreSet& near) {
  CoreSet both = bound;
  std::erase_if(both, [&](int core) { return !std::ranges::contains(near, core); });
  return both.empty() ? bound : both;
}

CoreSet own_cores(const std::vector<CoreSet>& node_ranks, int local_rank) {
  const CoreSet& cores = node_ranks[local_rank];
  const Index tenants = std::ranges::count(node_ranks, cores);
  if (tenants > std::ssize(cores)) return cores;
  const Index place = std::count(node_ranks.begin(), node_ranks.begin() + local_rank, cores);
  const Range part = share_of(std::ssize(cores), place, tenants);
  return {cores.begin() + part.begin, cores.begin() + part.end};
}

int core_share(const std::vector<CoreSet>& node_ranks, int local_rank, int allowed) {
  const std::map<int, int> tenants = tenants_of(node_ranks);
  double share = 0;
  for (const int core : node_ranks[local_rank]) share += 1.0 / tenants.at(core);
  if (std::cmp_less(allowed, tenants.size()))
    share *= allowed / static_cast<double>(tenants.size());
  return std::max(1, static_cast<int>(std::floor(share + 1e-6)));
}

std::optional<std::string> starvation(const std::vector<CoreSet>& node_ranks, int allowed) {
  const auto used = static_cast<int>(tenants_of(node_ranks).size());
  const auto ranks = static_cast<int>(node_ranks.size());
  if (used * 2 > allowed) return std::nullopt;
  return fmt::format(
      "the launcher bound {} to {} of this node's {} cores; to use the rest, add --bind-to none "
      "to mpirun, or --cpus-per-task={} to srun",
      counted(ranks, "rank"), used, allowed, std::max(1, allowed / ranks));
}

}  // namespace lockstep
