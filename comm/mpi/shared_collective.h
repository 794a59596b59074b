#pragma once

#include <mpi.h>

#include <memory>

#include "runtime/collective.h"

namespace lockstep {

/// Sums through MPI's shared-memory windows, for `ranks` that are all on one node. `otherwise`
/// takes the sums for which the node has no such memory left.
std::unique_ptr<Collective> make_shared_collective(MPI_Comm ranks,
                                                   std::unique_ptr<Collective> otherwise);

}  // namespace lockstep
