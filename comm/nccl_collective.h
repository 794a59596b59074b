#pragma once

#include <memory>
#include <string>

#include "runtime/cuda/stream_collective.h"

namespace lockstep {

int nccl_version();
/// Made by one rank and given to all.
std::string new_nccl_id();

/// Joins the current GPU to a communicator; it returns once every rank has. Destroy the graphs that
/// captured its work first, or its destructor waits for ever.
std::unique_ptr<cuda::StreamCollective> make_nccl_collective(const std::string& id, int rank,
                                                             int ranks);

}  // namespace lockstep
