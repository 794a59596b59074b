#pragma once

#include <cstddef>
#include <functional>
#include <memory>
#include <span>
#include <string>
#include <type_traits>
#include <vector>

#include "comm/communicator.h"
#include "core/error.h"

namespace lockstep {

/// An error that every rank is throwing, so rank 0 can report it and all can leave in order.
class SharedError : public Error {
 public:
  using Error::Error;
};

/// The ranks of the job, or a group of them. A process that no launcher started is a world of one,
/// and never starts MPI. Every rank must make the same calls in the same order.
class World {
 public:
  World();
  /// Those ranks of `whole` that give the same `group`, in their order. All of them call it.
  World(const World& whole, int group);
  World(const World&) = delete;
  World& operator=(const World&) = delete;
  ~World();

  int rank() const { return rank_; }
  int size() const { return size_; }
  /// Among all of the job's ranks on this node, even in a group.
  int local_rank() const { return local_rank_; }
  bool launched() const { return ranks_ != nullptr; }
  const std::string& host(int rank) const { return hosts_[rank]; }
  /// The number that a rank has in the whole job.
  int job_rank(int rank) const { return job_ranks_[rank]; }
  /// "rank 3 on node7", by that number.
  std::string identity(int rank) const;
  /// "Open MPI v5.0.8"
  static std::string library();
  /// How long this thread has spent in exchanges with other ranks, or waiting for them.
  static double seconds_waited();

  /// Throws if the launcher started more tasks than MPI joined, as one from another MPI does.
  void check_launcher() const;

  void sum(std::span<double> values) const;
  /// Whether `own` is true on every rank.
  bool all(bool own) const;
  /// From rank 0, into memory of the same size.
  void broadcast(std::span<std::byte> bytes) const;
  void broadcast(std::string& text) const;
  /// Each rank's text, in rank order, on every rank.
  std::vector<std::string> gather(const std::string& text) const;
  /// The same of plain values, one rank's after another's.
  template <class T>
  std::vector<T> gather_values(std::span<const T> own) const {
    static_assert(std::is_trivially_copyable_v<T>);
    std::vector<T> all;
    for (const std::string& part :
         gather({reinterpret_cast<const char*>(own.data()), own.size_bytes()})) {
      const std::size_t done = all.size();
      all.resize(done + part.size() / sizeof(T));
      part.copy(reinterpret_cast<char*>(all.data() + done), part.size());
    }
    return all;
  }
  std::vector<std::string> gather_on_node(const std::string& text) const;

  /// Throws a SharedError, naming `what` and the ranks that are outvoted, unless all give the same
  /// text.
  void expect_same(const std::string& text, const std::string& what,
                   ExitStatus status = ExitStatus::bad_input) const;

  /// The seconds that `bytes` take from one rank to another, on every rank.
  double time_link(int from, int to, std::size_t bytes) const;

  /// Runs `work`, which must not communicate. If it throws on any rank, all throw a SharedError.
  void together(const std::function<void()>& work) const;
  /// The same, for work that only rank 0 does.
  void on_first_rank(const std::function<void()>& work) const;

  /// For a fault on this rank alone: reports it and ends the whole job at once.
  [[noreturn]] void abort(const std::exception& error) const;
  [[noreturn]] void abort(ExitStatus status, const std::string& message) const;
  /// Runs `work`, and aborts on any error but a SharedError. That comes before the destructors of
  /// the caller's objects, which could wait for ever on the other ranks.
  void or_abort(const std::function<void()>& work) const;

  /// Null if no launcher started the job. It may be used from another thread.
  Collective* collective() { return collective_.get(); }
  /// The same ranks, for messages of their own. Only if a launcher started the job.
  std::unique_ptr<Communicator> open_line() const { return ranks_->copy(); }

 private:
  void join(int job_rank);

  std::unique_ptr<Communicator> ranks_;
  std::unique_ptr<Communicator> node_;
  std::unique_ptr<Collective> collective_;
  int rank_ = 0;
  int size_ = 1;
  int local_rank_ = 0;
  std::vector<std::string> hosts_;
  std::vector<int> job_ranks_{0};
};

/// For exchanges that have no caller to tell. A failure then shows as silence, which a watchdog
/// reports.
void ignoring_failure(const std::function<void()>& exchange);

/// Writes the `error:` line.
void print_error(const std::string& message);

}  // namespace lockstep
