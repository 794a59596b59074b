#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>

#include "comm/cuda_module.h"
#include "comm/watchdog.h"
#include "core/text.h"
#include "launch/commands.h"
#include "runtime/cpu/cpu_backend.h"
#include "train/probes.h"

namespace lockstep {
namespace {

/// A rank or a link is slow if it takes this many times as long as the median one.
constexpr double slowness = 1.5;

std::vector<double> gather_numbers(const World& world, double own) {
  std::vector<double> all(world.size());
  all[world.rank()] = own;
  world.sum(all);
  return all;
}

/// The lower one, so that of two ranks the slower stands out.
double median(std::vector<double> values) {
  std::ranges::sort(values);
  return values[(values.size() - 1) / 2];
}

class Doctor {
 public:
  Doctor(const DeviceConfig& config, Watchdog& watchdog, Context context)
      : world_(context.world),
        console_(context.console),
        watchdog_(watchdog),
        device_(open_device(config, true, world_, console_)) {}

  void run() {
    versions();
    console_.result("Placement:\n{}", device_.placement);
    links();
    allreduce();
    devices();
    if (!faults_.empty()) {
      throw SharedError(ExitStatus::failure, fmt::format("{}", fmt::join(faults_, "; ")));
    }
    console_.result("No faults found");
  }

 private:
  void versions() {
    const bool on_gpu = !device_.backend->synchronous();
    const std::vector<std::string> all = world_.gather(
        fmt::format("{}; {}; {}{}", program_version(), World::library(), cpu_libraries(),
                    on_gpu ? "; " + load_cuda_module().versions() : ""));
    console_.result("Versions: {}", all[0]);
    for (int rank = 1; rank < world_.size(); ++rank) {
      if (all[rank] != all[0]) console_.warn("{} has {}", world_.identity(rank), all[rank]);
    }
  }

  /// From each host to the next, as a ring's traffic goes.
  void links() {
    constexpr std::size_t bytes = 4 << 20;
    std::vector<std::string> names;
    std::vector<double> times;
    for (int from = 0; from < world_.size(); ++from) {
      const int to = (from + 1) % world_.size();
      if (world_.host(from) == world_.host(to)) continue;
      watchdog_.beat(Activity::computing, 0);
      names.push_back(fmt::format("{} to {}", world_.host(from), world_.host(to)));
      times.push_back(world_.time_link(from, to, bytes));
      console_.result("Link from {}: {:.3g} GB/s", names.back(), bytes / times.back() / 1e9);
    }
    for (std::size_t i = 0; i < times.size(); ++i) {
      if (times[i] > slowness * median(times)) console_.warn("the link from {} is slow", names[i]);
    }
  }

  void allreduce() {
    if (!device_.reduces()) return;
    for (const Index count : {Index{1} << 8, Index{1} << 18, Index{1} << 23}) {
      watchdog_.beat(Activity::computing, 0);
      const Probe probe = probe_allreduce(*device_.backend, count, world_);
      const std::vector<double> errors = gather_numbers(world_, probe.error);
      const std::size_t bytes = count * sizeof(float);
      // What each rank must send and receive, so that figures for any number of ranks compare.
      const double traffic = 2.0 * static_cast<double>(bytes) * (world_.size() - 1) / world_.size();
      const auto wrong = std::ranges::find_if(errors, [](double error) { return error != 0; });
      console_.result("Allreduce of {} by {}: {}, {:.3f} ms, bus bandwidth {:.3g} GB/s",
                      format_bytes(bytes), device_.transport,
                      wrong == errors.end() ? "correct" : "WRONG", 1e3 * probe.seconds,
                      traffic / probe.seconds / 1e9);
      if (wrong != errors.end()) {
        faults_.push_back(fmt::format("{} got wrong sums of {}",
                                      world_.identity(static_cast<int>(wrong - errors.begin())),
                                      format_bytes(bytes)));
      }
    }
  }

  void devices() {
    watchdog_.beat(Activity::starting, 0);
    Probe probe;
    world_.together([&] { probe = probe_device(*device_.backend); });
    const std::vector<double> times = gather_numbers(world_, probe.seconds);
    const std::vector<double> errors = gather_numbers(world_, probe.error);
    console_.result("A small network's step: {:.3f} ms on the median rank, {:.3f} on the slowest",
                    1e3 * median(times), 1e3 * std::ranges::max(times));
    console_.result("Its gradients are within {:.1e} of a single CPU thread's",
                    std::ranges::max(errors));
    const double typical = median(times);
    for (int rank = 0; rank < world_.size(); ++rank) {
      if (times[rank] > slowness * typical) {
        console_.warn("{} is slow: it takes {:.1f} times as long as the median rank",
                      world_.identity(rank), times[rank] / typical);
      }
      if (errors[rank] > Probe::tolerance) {
        faults_.push_back(fmt::format("{} computes wrong gradients", world_.identity(rank)));
      }
    }
  }

  World& world_;
  Console& console_;
  Watchdog& watchdog_;
  Device device_;
  std::vector<std::string> faults_;
};

}  // namespace

void run_doctor(const DoctorArguments& arguments, Context context) {
  DeviceConfig config;
  choice(config.kind, DeviceConfig::kind_names()).read(Value::scalar(arguments.device));
  choice(config.transport, DeviceConfig::transport_names())
      .read(Value::scalar(arguments.collective));
  Watchdog watchdog(context.world, arguments.timeout);
  context.world.or_abort([&] {
    Doctor doctor(config, watchdog, context);
    context.world.or_abort([&] { doctor.run(); });
  });
}

}  // namespace lockstep
