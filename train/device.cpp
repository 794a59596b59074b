#include "train/device.h"

#include <algorithm>
#include <cstdlib>

#include "cluster/gpus.h"
#include "cluster/memory.h"
#include "cluster/topology.h"
#include "comm/cuda_module.h"
#include "core/text.h"
#include "runtime/cpu/cpu_backend.h"
#include "train/probes.h"

namespace lockstep {
namespace {

using Kind = DeviceConfig::Kind;
using Transport = DeviceConfig::Transport;

std::vector<CoreSet> on_this_node(const CoreSet& own, const World& world) {
  std::vector<CoreSet> all;
  for (const std::string& text : world.gather_on_node(encode_cores(own))) {
    all.push_back(decode_cores(text));
  }
  return all;
}

Seat take_cores(const Topology& topology, const Gpu& gpu, World& world, Console& console) {
  const CoreSet bound = topology.bound();
  const int allowed = topology.allowed();
  const auto warning = starvation(on_this_node(bound, world), allowed);
  if (warning && world.launched()) console.warn("{}", *warning);

  // A lone process keeps them all: its loader has more to gain from cores than from nearness.
  const bool narrows = world.launched() && !gpu.pci_address.empty();
  const std::vector<CoreSet> neighbours =
      on_this_node(narrows ? nearest_cores(bound, topology.near(gpu.pci_address)) : bound, world);
  const CoreSet own = own_cores(neighbours, world.local_rank());
  if (own != bound) topology.bind(own);
  return {core_share(neighbours, world.local_rank(), allowed), static_cast<int>(neighbours.size())};
}

std::string describe_placement(const std::string& own, const World& world) {
  std::string text;
  for (int rank = 0; const std::string& place : world.gather(own)) {
    const bool same_host = rank > 0 && world.host(rank) == world.host(rank - 1);
    text += same_host ? ", " : fmt::format("{}  {}: ", rank > 0 ? "\n" : "", world.host(rank));
    text += fmt::format("rank {} ({})", world.job_rank(rank++), place);
  }
  return text;
}

bool uses_gpu(Kind kind, World& world, Console& console) {
  if (kind != Kind::automatic) return kind == Kind::cuda;
  const bool any_gpu = !world.all(!gpu_present());
  if (any_gpu && !built_with_cuda()) {
    console.warn("this machine has a GPU, but this build has no CUDA backend; using the CPU");
    return false;
  }
  // If only some ranks have one, the others will fail and say so.
  return any_gpu;
}

Device open_cpu(const DeviceConfig& config, bool trains, int cores, World& world) {
  if (config.transport == Transport::nccl) {
    throw InputError("run.collective is nccl, which needs GPUs; on CPUs it is mpi");
  }
  int threads = config.threads;
  if (const char* asked = std::getenv("OMP_NUM_THREADS"); threads == 0 && asked != nullptr) {
    // A value meant for the whole node must not have every rank start that many.
    threads = static_cast<int>(std::clamp<long>(std::strtol(asked, nullptr, 10), 0, cores));
  }
  return {make_cpu_backend(threads > 0 ? threads : cores, world.collective()),
          trains && world.size() > 1 ? "MPI" : "", divide_up(cores, 8)};
}

std::pair<int, Gpu> find_gpu(const World& world) {
  try {
    const std::vector<Gpu> visible = load_cuda_module().gpus();
    if (visible.empty()) throw Failure("CUDA sees none");
    const int number = choose_gpu(static_cast<int>(visible.size()), world.local_rank());
    return {number, visible[number]};
  } catch (const std::exception& error) {
    throw InputError("no usable GPU: {}; to run on the CPU, choose the device cpu", error.what());
  }
}

struct Hardware {
  bool on_gpu = false;
  std::unique_ptr<Topology> topology{};
  int number = 0;  ///< Of the GPU.
  Gpu gpu{};
};

Hardware find_hardware(Kind kind, World& world, Console& console) {
  Hardware found{uses_gpu(kind, world, console)};
  world.together([&] {
    found.topology = std::make_unique<Topology>();
    if (found.on_gpu) std::tie(found.number, found.gpu) = find_gpu(world);
  });
  return found;
}

Device open_gpu(const DeviceConfig& config, bool trains, int gpu, const std::string& uuid,
                int cores, World& world) {
  const CudaModule& cuda = load_cuda_module();
  Device device{nullptr, "", std::clamp(cores - 1, 1, 32)};
  GpuTransport transport{.rank = world.rank(), .ranks = world.size()};
  const bool several = trains && world.size() > 1;
  if (several && config.transport == Transport::mpi) {
    transport.through_hosts = world.collective();
    device.transport = "MPI";
  } else if (several || (trains && config.transport == Transport::nccl)) {
    const std::vector<std::string> uuids = world.gather(uuid);
    world.on_first_rank([&] {
      refuse_shared_gpus(uuids);
      transport.nccl_id = cuda.new_nccl_id();
    });
    world.broadcast(transport.nccl_id);
    device.transport = "NCCL";
  }
  device.backend = cuda.open(gpu, transport);
  return device;
}

void vet_optimizations(Device& device, Precision precision, World& world, Console& console) {
  bool hold = false;
  world.together([&] { hold = optimizations_hold(*device.backend, device.optimize, precision); });
  if (world.all(hold)) return;
  console.warn(
      "on {}, a small network gives other numbers with run.optimize than without, so all of that "
      "is turned off",
      device.backend->description());
  device.optimize = Optimizations::none();
}

}  // namespace

int available_cores() {
  const Topology topology;
  return core_share({topology.bound()}, 0, topology.allowed());
}

Seat take_seat(Kind kind, World& world, Console& console) {
  const Hardware hardware = find_hardware(kind, world, console);
  return take_cores(*hardware.topology, hardware.gpu, world, console);
}

Device open_device(const DeviceConfig& config, bool trains, World& world, Console& console) {
  const auto [on_gpu, topology, number, gpu] = find_hardware(config.kind, world, console);
  const Seat seat = config.seat ? *config.seat : take_cores(*topology, gpu, world, console);
  Device device;
  if (on_gpu) {
    device = open_gpu(config, trains, number, gpu.uuid, seat.cores, world);
  } else {
    world.together([&] { device = open_cpu(config, trains, seat.cores, world); });
    // OpenMP may have bound its new threads to places that are another rank's.
    topology->bind(topology->bound());
  }
  console.note("Device: {} on {}{}", counted(world.size(), "rank"), device.backend->description(),
               device.reduces() ? ", gradients summed by " + device.transport : "");
  device.placement = describe_placement(
      fmt::format("{}cores {}",
                  on_gpu ? fmt::format("GPU {} at {}, ", number, gpu.pci_address) : "",
                  describe_cores(topology->bound())),
      world);
  world.together([&] {
    device.free_bytes = device.backend->free_bytes().value_or(available_memory(seat.node_ranks));
    if (const auto shortfall = device.backend->shortfall(config.precision))
      console.warn("{}", *shortfall);
  });
  device.optimize =
      config.switches.over(on_gpu ? Optimizations::for_gpu() : Optimizations::for_cpu());
  device.optimize.pooled_stem &= !on_gpu;
  if (on_gpu) vet_optimizations(device, config.precision, world, console);
  return device;
}

}  // namespace lockstep
