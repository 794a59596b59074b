#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "cluster/cluster.h"
#include "cluster/outcome.h"
#include "core/text.h"

namespace lockstep {
namespace {

constexpr const char* attempts = R"(
# A job that is cancelled still has to save before this script ends.
trap cancelled=1 TERM

ended() {{ grep -qsF "{{\"state\":\"$1\",\"attempt\":\"${variable}\"" {record}; }}

for ((restart = 0; ; restart++)); do
  export {variable}=$SLURM_JOB_ID.${{SLURM_RESTART_COUNT:-0}}.$restart
  {srun}
  status=$?
  if ended done; then exit 0; fi
  if [[ -z ${{cancelled:-}} ]] && ended stopped &&
    [[ $(squeue --noheader --format=%T --jobs="$SLURM_JOB_ID") == RUNNING ]]; then
    scontrol requeue "$SLURM_JOB_ID"
  fi
  if ended stopped; then exit 75; fi
  if ((status == 2)); then exit 2; fi
  if [[ -n ${{cancelled:-}} ]] || ended diverged || ((restart == {restarts})); then exit 1; fi
  echo "The job failed (srun: status $status); restart $((restart + 1)) of {restarts}" >&2
  sleep {delay}
done)";

/// sbatch reads its directives by rules of its own.
std::string directive(const std::string& option) {
  std::string quoted;
  for (const char letter : option) {
    if (std::string_view("\\\"").contains(letter)) quoted += '\\';
    quoted += letter;
  }
  const bool plain = shell_quoted(option) == option;
  return fmt::format("#SBATCH {}\n", plain ? option : '"' + quoted + '"');
}

std::string cpus_per_task(const Cluster& cluster) {
  return fmt::format("--cpus-per-task={}", cluster.cores_per_node / cluster.node_ranks());
}

Command batch_options(const Cluster& cluster, const Path& run_folder) {
  const SlurmConfig& slurm = cluster.slurm;
  Command options{"--job-name=" + printable((run_folder / "").parent_path().filename().string()),
                  fmt::format("--nodes={}", slurm.nodes),
                  fmt::format("--ntasks-per-node={}", cluster.node_ranks())};
  const auto add = [&](bool wanted, const std::string& option) {
    if (wanted) options.push_back(option);
  };
  add(cluster.cores_per_node > 0, cpus_per_task(cluster));
  // By node and not by task, since a task that is walled in with its GPU loses NCCL's peer access.
  add(cluster.gpus_per_node > 0,
      fmt::format("--gres=gpu:{}{}", slurm.gpu_type.empty() ? "" : slurm.gpu_type + ":",
                  cluster.gpus_per_node));
  add(!slurm.partition.empty(), "--partition=" + slurm.partition);
  add(!slurm.account.empty(), "--account=" + slurm.account);
  add(!slurm.memory.empty(), "--mem=" + slurm.memory);
  add(cluster.time_limit > 0, fmt::format("--time={:.0f}", std::ceil(cluster.time_limit / 60)));
  options.insert(options.end(), {fmt::format("--signal=USR1@{:.0f}",
                                             std::min(std::ceil(cluster.notice()), 65535.)),
                                 "--requeue", "--open-mode=append"});
  options.insert(options.end(), slurm.options.begin(), slurm.options.end());
  return options;
}

}  // namespace

std::string batch_script(const Cluster& cluster, const Command& job, const Path& run_folder) {
  std::string script = "#!/bin/bash\n";
  for (const std::string& option : batch_options(cluster, run_folder)) script += directive(option);
  script +=
      fmt::format("\ncd {} || exit 2\n", shell_quoted(std::filesystem::current_path().string()));
  for (const std::string& variable : cluster.variables()) {
    script += fmt::format("export {}\n", shell_quoted(variable));
  }

  Command srun{"srun", "--mpi=" + cluster.slurm.mpi, "--kill-on-bad-exit", "--export=ALL"};
  // Some versions of srun do not inherit it from sbatch.
  if (cluster.cores_per_node > 0) srun.push_back(cpus_per_task(cluster));
  srun.insert(srun.end(), cluster.launcher_options.begin(), cluster.launcher_options.end());
  srun.insert(srun.end(), job.begin(), job.end());
  const Path record = std::filesystem::absolute(outcome_path(run_folder));
  return script + fmt::format(fmt::runtime(attempts), fmt::arg("variable", attempt_variable),
                              fmt::arg("record", shell_quoted(record.string())),
                              fmt::arg("srun", shell_line(srun)),
                              fmt::arg("restarts", cluster.restarts),
                              fmt::arg("delay", cluster.restart_delay));
}

}  // namespace lockstep
