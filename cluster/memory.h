#pragma once

#include <cstddef>

namespace lockstep {

/// How much more memory this process can take without being killed, if `node_ranks` share its node
/// alike: the least that the machine, its cgroups and its own limit allow.
std::size_t available_memory(int node_ranks);

}  // namespace lockstep
