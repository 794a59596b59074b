#pragma once

#include <optional>
#include <string>
#include <vector>

namespace lockstep {

/// The physical cores of a node, by number, that a process may run on.
using CoreSet = std::vector<int>;

std::string encode_cores(const CoreSet& cores);
CoreSet decode_cores(const std::string& text);

struct NodeCores {
  CoreSet bound;    ///< Those that this process is bound to.
  int allowed = 1;  ///< How many the job's cgroup lets it use, by cpuset and by quota.
};

NodeCores find_cores();

/// How many threads `local_rank` can keep busy without taking turns with its neighbours.
int core_share(const std::vector<CoreSet>& node_ranks, int local_rank, int allowed);

/// A warning with the cure, if the launcher's binding leaves at least half of the cores idle.
std::optional<std::string> starvation(const std::vector<CoreSet>& node_ranks, int allowed);

}  // namespace lockstep
