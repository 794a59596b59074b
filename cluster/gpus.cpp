#include "cluster/gpus.h"

#include <map>

#include "core/error.h"

namespace lockstep {

void refuse_shared_gpus(const std::vector<std::string>& uuids) {
  std::map<std::string, std::size_t> owners;
  for (std::size_t rank = 0; rank < uuids.size(); ++rank) {
    const auto [owner, fresh] = owners.emplace(uuids[rank], rank);
    if (!fresh) {
      throw InputError(
          "ranks {} and {} would share GPU {}; start one rank per GPU, or set run.collective=mpi "
          "to share it",
          owner->second, rank, uuids[rank]);
    }
  }
}

}  // namespace lockstep
