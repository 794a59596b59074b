#include "cluster/cores.h"

#include <fmt/ranges.h>
#include <hwloc.h>

#include <algorithm>
#include <cmath>
#include <fstream>
#include <limits>
#include <map>
#include <memory>

#include "core/error.h"
#include "core/files.h"
#include "core/text.h"

namespace lockstep {
namespace {

/// A container's CPU limit is a share of time, which no affinity mask shows.
double cgroup_quota() {
  double quota = 0;
  double period = 0;
  if (std::ifstream("/sys/fs/cgroup/cpu.max") >> quota >> period) return quota / period;
  std::ifstream("/sys/fs/cgroup/cpu/cpu.cfs_quota_us") >> quota;
  std::ifstream("/sys/fs/cgroup/cpu/cpu.cfs_period_us") >> period;
  return quota > 0 && period > 0 ? quota / period : std::numeric_limits<int>::max();
}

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

NodeCores find_cores() {
  hwloc_topology_t topology = nullptr;
  if (hwloc_topology_init(&topology) != 0) throw_system_error("hwloc", "cannot start");
  const std::unique_ptr<hwloc_topology, void (*)(hwloc_topology_t)> owner(topology,
                                                                          hwloc_topology_destroy);
  const std::unique_ptr<hwloc_bitmap_s, void (*)(hwloc_bitmap_t)> binding(hwloc_bitmap_alloc(),
                                                                          hwloc_bitmap_free);
  if (hwloc_topology_load(topology) != 0 ||
      hwloc_get_cpubind(topology, binding.get(), HWLOC_CPUBIND_THREAD) != 0) {
    throw_system_error("hwloc", "cannot read the node's cores");
  }

  NodeCores cores;
  const int depth = hwloc_get_type_or_below_depth(topology, HWLOC_OBJ_CORE);
  const unsigned count = hwloc_get_nbobjs_by_depth(topology, depth);
  for (unsigned i = 0; i < count; ++i) {
    const hwloc_const_cpuset_t threads = hwloc_get_obj_by_depth(topology, depth, i)->cpuset;
    if (hwloc_bitmap_intersects(threads, binding.get()) != 0) {
      cores.bound.push_back(hwloc_bitmap_first(threads));
    }
  }
  cores.allowed = static_cast<int>(std::clamp<double>(cgroup_quota(), 1, count));
  return cores;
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
