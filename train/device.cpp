#include "train/device.h"

#include <algorithm>
#include <array>
#include <cstdlib>

#include "cluster/cores.h"
#include "cluster/gpus.h"
#include "cluster/memory.h"
#include "comm/cuda_module.h"
#include "core/text.h"
#include "runtime/cpu/cpu_backend.h"

namespace lockstep {
namespace {

using Kind = DeviceConfig::Kind;
using Transport = DeviceConfig::Transport;

int own_cores(World& world, Console& console) {
  NodeCores cores;
  world.together([&] { cores = find_cores(); });
  std::vector<CoreSet> neighbours;
  for (const std::string& text : world.gather_on_node(encode_cores(cores.bound))) {
    neighbours.push_back(decode_cores(text));
  }
  const auto warning = starvation(neighbours, cores.allowed);
  if (warning && world.launched()) console.warn("{}", *warning);
  return core_share(neighbours, world.local_rank(), cores.allowed);
}

bool uses_gpu(Kind kind, World& world, Console& console) {
  if (kind != Kind::automatic) return kind == Kind::cuda;
  std::array with_gpu{gpu_present() ? 1.0 : 0.0};
  world.sum(with_gpu);
  if (with_gpu[0] > 0 && !built_with_cuda()) {
    console.warn("this machine has a GPU, but this build has no CUDA backend; using the CPU");
    return false;
  }
  // If only some ranks have one, the others will fail and say so.
  return with_gpu[0] > 0;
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

Device open_gpu(const DeviceConfig& config, bool trains, int cores, World& world) {
  int gpu = 0;
  std::string uuid;
  world.together([&] {
    try {
      const std::vector<std::string> visible = load_cuda_module().gpus();
      if (visible.empty()) throw Failure("CUDA sees none");
      gpu = choose_gpu(static_cast<int>(visible.size()), world.local_rank());
      uuid = visible[gpu];
    } catch (const std::exception& error) {
      throw InputError("no usable GPU: {}; to run on the CPU, choose the device cpu", error.what());
    }
  });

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

}  // namespace

int available_cores() {
  const NodeCores cores = find_cores();
  return core_share({cores.bound}, 0, cores.allowed);
}

Device open_device(const DeviceConfig& config, bool trains, World& world, Console& console) {
  const int cores = own_cores(world, console);
  Device device;
  if (uses_gpu(config.kind, world, console)) {
    device = open_gpu(config, trains, cores, world);
  } else {
    world.together([&] { device = open_cpu(config, trains, cores, world); });
  }
  console.note("Device: {} on {}{}", counted(world.size(), "rank"), device.backend->description(),
               device.reduces() ? ", gradients summed by " + device.transport : "");
  const auto node_ranks = static_cast<int>(world.gather_on_node("").size());
  world.together([&] {
    device.free_bytes = device.backend->free_bytes().value_or(available_memory(node_ranks));
    if (const auto shortfall = device.backend->shortfall(config.precision))
      console.warn("{}", *shortfall);
  });
  return device;
}

}  // namespace lockstep
