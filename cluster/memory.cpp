#include "cluster/memory.h"

#include <sys/resource.h>

#include <algorithm>
#include <fstream>
#include <limits>

#include "core/files.h"
#include "core/text.h"

namespace lockstep {
namespace {

constexpr std::size_t unlimited = std::numeric_limits<std::size_t>::max();

std::size_t machine_memory() {
  std::ifstream file("/proc/meminfo");
  for (std::string word; file >> word;) {
    std::size_t kibibytes = 0;
    if (word == "MemAvailable:" && file >> kibibytes) return kibibytes * 1024;
  }
  return unlimited;
}

/// Containers and SLURM set their limit on the process's cgroup, or on one above it.
std::size_t cgroup_limit() {
  std::size_t least = unlimited;
  std::ifstream file("/proc/self/cgroup");
  for (std::string line; std::getline(file, line);) {
    const std::vector<std::string> parts = split(line, ':');
    if (parts.size() != 3 || (!parts[1].empty() && parts[1] != "memory")) continue;
    const char* name = parts[1].empty() ? "memory.max" : "memory.limit_in_bytes";
    for (Path group = Path(parts[2]).relative_path();; group = group.parent_path()) {
      std::size_t limit = 0;
      if (std::ifstream("/sys/fs/cgroup" / Path(parts[1]) / group / name) >> limit) {
        least = std::min(least, limit);
      }
      if (group.empty()) break;
    }
  }
  return least;
}

}  // namespace

std::size_t available_memory(int node_ranks) {
  rlimit address_space{RLIM_INFINITY, RLIM_INFINITY};
  getrlimit(RLIMIT_AS, &address_space);
  return std::min<std::size_t>(std::min(machine_memory(), cgroup_limit()) / node_ranks,
                               address_space.rlim_cur);
}

}  // namespace lockstep
