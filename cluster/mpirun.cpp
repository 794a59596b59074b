#include <fmt/ranges.h>

#include "cluster/cluster.h"

namespace lockstep {

Command mpirun_command(const Cluster& cluster, const Command& job) {
  const Command variables = cluster.variables();
  Command command = variables;
  const auto add = [&](const Command& words) {
    command.insert(command.end(), words.begin(), words.end());
  };
  // Open MPI 4 and 5 name these differently, and each passes over the other's.
  if (!cluster.ssh.empty()) {
    add({"OMPI_MCA_plm_rsh_agent=" + cluster.ssh, "PRTE_MCA_plm_ssh_agent=" + cluster.ssh});
  }
  if (!cluster.interface.empty()) {
    add({"OMPI_MCA_oob_tcp_if_include=" + cluster.interface,
         "PRTE_MCA_prte_if_include=" + cluster.interface});
  }
  if (!command.empty()) command.insert(command.begin(), "env");

  Command slots = cluster.hosts.empty() ? Command{"localhost"} : cluster.hosts;
  for (std::string& host : slots) host += fmt::format(":{}", cluster.node_ranks());
  // Unbound, since each rank takes the cores near its GPU for itself.
  add({"mpirun", "-n", std::to_string(slots.size() * cluster.node_ranks()), "--host",
       fmt::format("{}", fmt::join(slots, ",")), "--bind-to", "none"});
  for (const std::string& variable : variables) {
    add({"-x", variable.substr(0, variable.find('='))});
  }
  add(cluster.launcher_options);
  add(job);
  return command;
}

}  // namespace lockstep
