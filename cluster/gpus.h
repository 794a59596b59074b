#pragma once

#include <string>
#include <vector>

namespace lockstep {

/// A launcher shows a rank either all of its node's GPUs or just its own; this serves both.
inline int choose_gpu(int visible, int local_rank) { return local_rank % visible; }

/// Throws if two ranks chose the same GPU. `uuids` has each rank's choice.
void refuse_shared_gpus(const std::vector<std::string>& uuids);

}  // namespace lockstep
