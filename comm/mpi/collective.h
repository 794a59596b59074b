#pragma once

#include <mpi.h>

#include <memory>

#include "runtime/collective.h"

namespace lockstep {

void check_mpi(int status);

/// Works on its own copy of `ranks`, so its traffic never meets the caller's.
std::unique_ptr<Collective> make_mpi_collective(MPI_Comm ranks);

}  // namespace lockstep
