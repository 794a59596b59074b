#pragma once

#include "cluster/cluster.h"
#include "core/console.h"
#include "core/error.h"

namespace lockstep {

/// Runs `job` under mpirun until its outcome in `run_folder` says that it is over, and starts it
/// again after a failure. A signal to this process, or the time limit, has the job save and stop.
ExitStatus supervise(const Cluster& cluster, const Command& job, const Path& run_folder,
                     double stall_timeout, Console& console);

}  // namespace lockstep
