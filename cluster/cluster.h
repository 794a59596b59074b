#pragma once

#include <string>
#include <vector>

#include "core/fields.h"
#include "core/files.h"
#include "core/process.h"

namespace lockstep {

struct SlurmConfig {
  int nodes = 1;
  std::string partition, account, gpu_type, memory;
  std::string mpi = "pmix";
  std::vector<std::string> options;

  Fields fields();
};

/// A cluster file: where a job runs, and what happens when it fails.
struct Cluster {
  std::vector<std::string> hosts;
  bool uses_slurm = false;
  SlurmConfig slurm;
  int gpus_per_node = -1;
  int ranks_per_node = 0;
  int cores_per_node = 0;
  std::string interface;
  Value environment;
  double time_limit = 0;
  double warning = 120;
  int restarts = 2;
  double restart_delay = 10;
  double start_timeout = 600;
  std::string program, ssh;
  std::vector<std::string> launcher_options;

  Fields fields();

  int node_ranks() const;
  /// How long before the time limit the job is asked to save.
  double notice() const;
  /// `NAME=value` for each variable that the ranks need.
  Command variables() const;
};

Cluster load_cluster(const Path& path);

/// The command that starts `job` on the cluster's hosts, or on this machine if it names none.
Command mpirun_command(const Cluster& cluster, const Command& job);

/// The script that runs `job` under SLURM, again after a failure, and requeues it after a stop.
std::string batch_script(const Cluster& cluster, const Command& job, const Path& run_folder);

}  // namespace lockstep
