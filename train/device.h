#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "comm/world.h"
#include "core/console.h"
#include "runtime/backend.h"
#include "train/switches.h"

namespace lockstep {

/// What a rank has of its node.
struct Seat {
  int cores = 1;  ///< How many it can keep busy.
  int node_ranks = 1;
};

struct DeviceConfig {
  enum class Kind : std::uint8_t { automatic, cpu, cuda };
  enum class Transport : std::uint8_t { automatic, nccl, mpi };
  static std::vector<std::string> kind_names() { return {"auto", "cpu", "cuda"}; }
  static std::vector<std::string> transport_names() { return {"auto", "nccl", "mpi"}; }

  Kind kind = Kind::automatic;
  Transport transport = Transport::automatic;
  int threads = 0;
  Precision precision = Precision::fp32;
  Switches switches;
  std::optional<Seat> seat{};  ///< For a group, which cannot ask the node's other ranks.
};

/// What this rank computes on.
struct Device {
  std::unique_ptr<Backend> backend;
  std::string transport;  ///< "NCCL" or "MPI"; empty if gradients need no reducing.
  int default_workers = 1;
  std::size_t free_bytes = 0;  ///< What this rank may still set aside.
  Optimizations optimize{};
  std::string placement{};  ///< A line for each host, with its ranks' GPUs and cores.

  bool reduces() const { return !transport.empty(); }
  int workers(int requested) const { return requested >= 0 ? requested : default_workers; }
};

/// How many threads this process can keep busy, if it were the only rank at work.
int available_cores();

/// Binds each rank of the job to its part of its node's cores, near its GPU. Every rank calls it.
Seat take_seat(DeviceConfig::Kind kind, World& world, Console& console);

/// Every rank calls it. It prints the choice. `trains` is false for work that sums no gradients.
Device open_device(const DeviceConfig& config, bool trains, World& world, Console& console);

}  // namespace lockstep
