#pragma once

#include <cstddef>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "runtime/collective.h"

namespace lockstep {

/// An exchange under way. Its memory must stay until it is done.
class Request {
 public:
  virtual ~Request() = default;
  /// Moves it along without waiting.
  virtual bool done() = 0;
  virtual void wait() = 0;
};

/// Some of the job's ranks, whose messages meet no others. All of them make and destroy it
/// together, and any thread may use it.
class Communicator {
 public:
  using Bytes = std::span<std::byte>;

  virtual ~Communicator() = default;
  virtual int rank() const = 0;
  virtual int size() const = 0;

  virtual std::unique_ptr<Communicator> copy() const = 0;
  /// Those that give the same `group`, in their order.
  virtual std::unique_ptr<Communicator> split(int group) const = 0;
  /// Those that share this one's memory.
  virtual std::unique_ptr<Communicator> on_node() const = 0;
  /// It must not outlive the communicator.
  virtual std::unique_ptr<Collective> make_collective(bool on_one_node) const = 0;

  virtual void sum(std::span<double> values) const = 0;
  virtual void broadcast(Bytes bytes) const = 0;
  virtual std::vector<std::string> gather(const std::string& text) const = 0;

  virtual std::unique_ptr<Request> start_barrier() const = 0;
  virtual std::unique_ptr<Request> start_send(int to, int tag, Bytes bytes) const = 0;
  virtual std::unique_ptr<Request> start_receive(int from, int tag, Bytes bytes) const = 0;
  /// A rank whose message has arrived.
  virtual std::optional<int> sender(int tag) const = 0;

  /// Ends the whole job.
  virtual void abort(int status) const = 0;

  void barrier() const { start_barrier()->wait(); }
  void send(int to, int tag, Bytes bytes = {}) const { start_send(to, tag, bytes)->wait(); }
  void receive(int from, int tag, Bytes bytes = {}) const {
    start_receive(from, tag, bytes)->wait();
  }
};

template <class T>
Communicator::Bytes bytes_in(T& value) {
  return std::as_writable_bytes(std::span(&value, 1));
}

/// All that needs MPI. It is a shared module beside the program, because merely loading MPI's
/// network libraries can take longer than a small job.
class MpiModule {
 public:
  virtual ~MpiModule() = default;
  /// "Open MPI v5.0.8"
  virtual std::string library() const = 0;
  /// Starts MPI, which ends with the result.
  virtual std::unique_ptr<Communicator> join_job() const = 0;
};

}  // namespace lockstep

extern "C" [[gnu::visibility("default")]] const lockstep::MpiModule* lockstep_mpi_module();
