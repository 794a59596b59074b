#include <cstdlib>

#include "cluster/supervisor.h"
#include "launch/commands.h"
#include "train/config_file.h"

namespace lockstep {
namespace {

/// A bundle names its wrapper, which has to run on each node too.
std::string own_path() {
  const char* wrapper = std::getenv("LOCKSTEP_PROGRAM");
  return wrapper != nullptr ? wrapper : std::filesystem::read_symlink("/proc/self/exe").string();
}

}  // namespace

ExitStatus run_launch(const LaunchArguments& arguments, Context context) {
  auto& [world, console] = context;
  if (world.size() > 1) {
    throw SharedError(ExitStatus::bad_input,
                      "launch starts the ranks itself; under mpirun or srun, use 'lockstep train'");
  }
  const Cluster cluster = load_cluster(own_or_shipped(arguments.cluster, console));
  // A mistake shows now, and not after a night in the queue.
  const Config config = arguments.config.load(world);
  const Path folder = config.run.dir;

  Command job{cluster.program.empty() ? own_path() : cluster.program, "train",
              arguments.config.path};
  job.insert(job.end(), arguments.config.overrides.begin(), arguments.config.overrides.end());
  // A node whose GPUs are missing must not quietly train on its CPU.
  if (cluster.gpus_per_node > 0 && config.run.device.kind == DeviceConfig::Kind::automatic) {
    job.emplace_back("run.device=cuda");
  }

  const std::string script = cluster.uses_slurm ? batch_script(cluster, job, folder) : "";
  if (arguments.dry_run) {
    console.result("{}", cluster.uses_slurm ? script : shell_line(mpirun_command(cluster, job)));
    return ExitStatus::done;
  }
  if (!cluster.uses_slurm)
    return supervise(cluster, job, folder, config.run.stall_timeout, console);
  if (run_program({"sbatch"}, script + "\n") != 0) {
    throw Failure("sbatch did not take the job; --dry-run prints its script");
  }
  return ExitStatus::done;
}

}  // namespace lockstep
