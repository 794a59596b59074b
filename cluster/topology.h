#pragma once

#include <memory>
#include <string>

#include "cluster/cores.h"

struct hwloc_topology;

namespace lockstep {

/// This node's cores, as hwloc sees them.
class Topology {
 public:
  Topology();

  /// Under OMP_PROC_BIND or OMP_PLACES, OpenMP binds the main thread to its first place as it
  /// loads, and every thread or process started from there would share that core. This gives it
  /// them all.
  static void undo_openmp_binding();

  /// Those that this process may run on.
  CoreSet bound() const;
  /// How many the job may use, by its cgroup's cpuset and quota and by the cluster file.
  int allowed() const;
  /// Those next to a PCI device, such as "0000:3b:00.0". None if the kernel does not say.
  CoreSet near(const std::string& pci_address) const;
  /// Keeps every thread of this process to those of its hardware threads that are on `cores`.
  void bind(const CoreSet& cores) const;

 private:
  std::unique_ptr<hwloc_topology, void (*)(hwloc_topology*)> topology_;
};

}  // namespace lockstep
