#pragma once

#include <optional>
#include <string>
#include <vector>

namespace lockstep {

/// The physical cores of a node, by number, that a process may run on.
using CoreSet = std::vector<int>;

std::string encode_cores(const CoreSet& cores);
CoreSet decode_cores(const std::string& text);

/// "0-3,8"
std::string describe_cores(const CoreSet& cores);

/// Limits how many cores of a node the job uses.
inline constexpr const char* cores_variable = "LOCKSTEP_CORES_PER_NODE";

/// The cores of `bound` that are also `near` its GPU, or all of them if none is.
CoreSet nearest_cores(const CoreSet& bound, const CoreSet& near);

/// Ranks that could run on the very same cores take a part each, if there are enough.
CoreSet own_cores(const std::vector<CoreSet>& node_ranks, int local_rank);

/// How many threads `local_rank` can keep busy without taking turns with its neighbours.
int core_share(const std::vector<CoreSet>& node_ranks, int local_rank, int allowed);

/// A warning with the cure, if the launcher's binding leaves at least half of the cores idle.
std::optional<std::string> starvation(const std::vector<CoreSet>& node_ranks, int allowed);

}  // namespace lockstep
