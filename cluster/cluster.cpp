#include "cluster/cluster.h"

#include <algorithm>
#include <cctype>
#include <cmath>

#include "cluster/cores.h"
#include "core/error.h"
#include "core/text.h"
#include "core/yaml.h"

namespace lockstep {
namespace {

template <class Test>
Codec text_that(std::string& target, const std::string& expected, Test sound) {
  return {expected,
          [=, &target](const Value& value) {
            if (value.text.empty() || !sound(value.text)) value.reject(expected);
            target = value.text;
          },
          text(target).write, text(target).form};
}

/// mpirun hands a host's name to ssh, and sbatch has no way to quote a line break.
Codec host(std::string& target) {
  return text_that(target, "a host name",
                   [](const std::string& name) { return made_of(name, "-._@") && name[0] != '-'; });
}

Codec line(std::string& target) {
  return text_that(target, "one line of text", [](const std::string& words) {
    return words.find_first_of("\r\n") == std::string::npos;
  });
}

/// Also as SLURM writes a time: 4:00:00, or 2-00:00:00. Two fields could mean two things.
Codec limit(double& seconds) {
  static const std::string expected = "a duration (4h), or [DAYS-]HOURS:MINUTES:SECONDS";
  return {expected,
          [&seconds](const Value& value) {
            if (!value.text.contains(':')) {
              duration(seconds).read(value);
              return;
            }
            std::string digits = value.text;
            if (!digits.contains('-')) digits.insert(0, "0-");
            digits[digits.find('-')] = ':';
            const std::vector<std::string> parts = split(digits, ':');
            if (parts.size() != 4) value.reject(expected);
            seconds = 0;
            for (int i = 0; const double unit : {86400, 3600, 60, 1}) {
              Value part = value;
              part.text = parts[i++];
              int count = 0;
              integer(count, 0).read(part);
              seconds += count * unit;
            }
            if (seconds == 0) value.reject(expected);
          },
          [&seconds] { return seconds > 0 ? duration(seconds).write() : Value{}; },
          duration(seconds).form};
}

void check_environment(const Value& environment) {
  expect_map(environment, "cluster: environment");
  for (const Value& variable : environment.items) {
    if (!made_of(variable.key, "_") || std::isdigit(variable.key[0]) != 0) {
      throw InputError("{}: cluster: environment: '{}' is not a variable's name", variable.place,
                       printable(variable.key));
    }
    if (!variable.items.empty() || variable.text.contains('\0')) {
      throw InputError("{}: cluster: environment: '{}' must be text", variable.place, variable.key);
    }
  }
}

void check_together(const Cluster& cluster, const Value& root) {
  const auto refuse = [&](const char* key, const std::string& reason) {
    throw InputError("{}: cluster: '{}' {}", root.find(key)->place, key, reason);
  };
  if (cluster.uses_slurm && !cluster.hosts.empty()) {
    refuse("hosts", "cannot go with 'slurm', which chooses the nodes");
  }
  for (auto name = cluster.hosts.begin(); name != cluster.hosts.end(); ++name) {
    if (std::find(cluster.hosts.begin(), name, *name) != name) {
      refuse("hosts", fmt::format("has {} twice; ranks_per_node gives it more ranks", *name));
    }
  }
  if (cluster.cores_per_node > 0 && cluster.cores_per_node < cluster.node_ranks()) {
    refuse("cores_per_node", fmt::format("is fewer than a node's {} ranks", cluster.node_ranks()));
  }
}

}  // namespace

Fields SlurmConfig::fields() {
  return {
      optional("nodes", integer(nodes, 1, 100'000), ""),
      optional("partition", line(partition), ""),
      optional("account", line(account), ""),
      optional("gpu_type", line(gpu_type), "As in `--gres=gpu:TYPE:8`."),
      optional("memory", line(memory), "Per node, as `--mem` takes it."),
      optional("mpi", line(mpi), "As `srun --mpi` takes it."),
      optional("options", list(options, line), "More for sbatch, such as `--qos=high`."),
  };
}

Fields Cluster::fields() {
  return {
      optional("hosts", list(hosts, host),
               "For mpirun. With neither this nor `slurm`, the job runs on this machine."),
      optional("slurm", switchable(uses_slurm, slurm.fields(), "cluster: slurm"), "See below."),
      optional("gpus_per_node", integer(gpus_per_node, 0, 1024), "With 0, the job uses CPUs."),
      optional("ranks_per_node", integer(ranks_per_node, 1, 1024),
               "If left out: one per GPU, or one."),
      optional("cores_per_node", integer(cores_per_node, 1, 100'000),
               "Shared among the node's ranks. If left out: all, or SLURM's default."),
      optional("interface", line(interface), "The network that MPI and NCCL use for TCP: `eth0`."),
      optional("environment", verbatim(environment, "a section"), "Variables for every rank."),
      optional("time_limit", limit(time_limit), "The job saves and stops before it."),
      optional("warning", duration(warning),
               "How long before; at most half of the limit. SLURM may be a minute early."),
      optional("restarts", integer(restarts, 0, 1000), "How often a failed job is started again."),
      optional("restart_delay", duration(restart_delay), ""),
      optional("start_timeout", duration(start_timeout),
               "Under mpirun, a job that takes longer to open its run folder has failed."),
      optional("program", text(program), "The nodes' `lockstep`. If left out: this one's path."),
      optional("ssh", text(ssh), "What mpirun runs to reach a host."),
      optional("launcher_options", list(launcher_options, text), "More words for mpirun or srun."),
  };
}

int Cluster::node_ranks() const {
  return ranks_per_node > 0 ? ranks_per_node : std::max(gpus_per_node, 1);
}

double Cluster::notice() const {
  return time_limit > 0 ? std::min(warning, time_limit / 2) : warning;
}

Command Cluster::variables() const {
  Command all;
  const auto add = [&](const std::string& name, const std::string& value) {
    if (environment.find(name) == nullptr) all.push_back(name + "=" + value);
  };
  if (gpus_per_node == 0) add("CUDA_VISIBLE_DEVICES", "");
  if (cores_per_node > 0 && !uses_slurm) add(cores_variable, std::to_string(cores_per_node));
  if (!interface.empty()) {
    add("OMPI_MCA_btl_tcp_if_include", interface);
    // Without the mark, NCCL takes the name for a prefix.
    add("NCCL_SOCKET_IFNAME", "=" + interface);
  }
  for (const Value& variable : environment.items) all.push_back(variable.key + "=" + variable.text);
  return all;
}

Cluster load_cluster(const Path& path) {
  const Value root = load_yaml(path);
  Cluster cluster;
  read_fields(cluster.fields(), root, "cluster");
  // A section with nothing in it must not send the job to the login node.
  if (const Value* slurm = root.find("slurm")) cluster.uses_slurm |= slurm->is(Value::Kind::none);
  check_environment(cluster.environment);
  check_together(cluster, root);
  return cluster;
}

}  // namespace lockstep
