#include "cluster/topology.h"

#include <hwloc.h>
#include <hwloc/linux.h>
#include <omp.h>

#include <algorithm>
#include <cstdlib>
#include <fstream>
#include <limits>

#include "core/files.h"
#include "core/text.h"

namespace lockstep {
namespace {

using Bitmap = std::unique_ptr<hwloc_bitmap_s, void (*)(hwloc_bitmap_t)>;

Bitmap new_bitmap() { return {hwloc_bitmap_alloc(), hwloc_bitmap_free}; }

Bitmap binding_of(hwloc_topology_t topology) {
  Bitmap binding = new_bitmap();
  if (hwloc_get_cpubind(topology, binding.get(), HWLOC_CPUBIND_THREAD) != 0) {
    throw_system_error("hwloc", "cannot read the process's cores");
  }
  return binding;
}

/// The hardware threads of each core.
std::vector<hwloc_const_cpuset_t> cores_of(hwloc_topology_t topology) {
  const int depth = hwloc_get_type_or_below_depth(topology, HWLOC_OBJ_CORE);
  std::vector<hwloc_const_cpuset_t> cores(hwloc_get_nbobjs_by_depth(topology, depth));
  for (unsigned i = 0; i < cores.size(); ++i) {
    cores[i] = hwloc_get_obj_by_depth(topology, depth, i)->cpuset;
  }
  return cores;
}

CoreSet cores_in(hwloc_topology_t topology, const Bitmap& threads) {
  CoreSet found;
  for (const hwloc_const_cpuset_t core : cores_of(topology)) {
    if (hwloc_bitmap_intersects(core, threads.get()) != 0)
      found.push_back(hwloc_bitmap_first(core));
  }
  return found;
}

/// A container's CPU limit is a share of time, which no affinity mask shows.
double cgroup_quota() {
  double quota = 0;
  double period = 0;
  if (std::ifstream("/sys/fs/cgroup/cpu.max") >> quota >> period) return quota / period;
  std::ifstream("/sys/fs/cgroup/cpu/cpu.cfs_quota_us") >> quota;
  std::ifstream("/sys/fs/cgroup/cpu/cpu.cfs_period_us") >> period;
  return quota > 0 && period > 0 ? quota / period : std::numeric_limits<int>::max();
}

}  // namespace

Topology::Topology() : topology_(nullptr, hwloc_topology_destroy) {
  hwloc_topology_t topology = nullptr;
  if (hwloc_topology_init(&topology) != 0) throw_system_error("hwloc", "cannot start");
  topology_.reset(topology);
  if (hwloc_topology_load(topology) != 0)
    throw_system_error("hwloc", "cannot read the node's cores");
}

void Topology::undo_openmp_binding() {
  if (omp_get_num_places() == 0) return;
  const Bitmap threads = new_bitmap();
  for (int place = 0; place < omp_get_num_places(); ++place) {
    std::vector<int> numbers(omp_get_place_num_procs(place));
    omp_get_place_proc_ids(place, numbers.data());
    for (const int number : numbers) hwloc_bitmap_set(threads.get(), number);
  }
  hwloc_set_cpubind(Topology().topology_.get(), threads.get(), HWLOC_CPUBIND_PROCESS);
}

CoreSet Topology::bound() const { return cores_in(topology_.get(), binding_of(topology_.get())); }

int Topology::allowed() const {
  double most = std::min(cgroup_quota(), static_cast<double>(cores_of(topology_.get()).size()));
  if (const char* asked = std::getenv(cores_variable)) {
    most = std::min(most, std::strtod(asked, nullptr));
  }
  return std::max(1, static_cast<int>(most));
}

CoreSet Topology::near(const std::string& pci_address) const {
  const Path mask = Path("/sys/bus/pci/devices") / lower_case(pci_address) / "local_cpus";
  const Bitmap threads = new_bitmap();
  if (hwloc_linux_read_path_as_cpumask(mask.c_str(), threads.get()) != 0) return {};
  return cores_in(topology_.get(), threads);
}

void Topology::bind(const CoreSet& cores) const {
  const Bitmap threads = new_bitmap();
  for (const hwloc_const_cpuset_t core : cores_of(topology_.get())) {
    if (std::ranges::contains(cores, hwloc_bitmap_first(core))) {
      hwloc_bitmap_or(threads.get(), threads.get(), core);
    }
  }
  hwloc_bitmap_and(threads.get(), threads.get(), binding_of(topology_.get()).get());
  // Where a sandbox forbids it, the job is only slower, and the placement printed shows why.
  hwloc_set_cpubind(topology_.get(), threads.get(), HWLOC_CPUBIND_PROCESS);
}

}  // namespace lockstep
