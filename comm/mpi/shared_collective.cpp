#include "comm/mpi/shared_collective.h"

#include <hwy/cache_control.h>
#include <hwy/highway.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <cstring>
#include <filesystem>
#include <memory>
#include <thread>
#include <vector>

#include "comm/mpi/collective.h"

namespace lockstep {
namespace {

/// One rank's part of a window: a counter, on a cache line of its own, and then values.
struct Board {
  static constexpr std::size_t header_bytes = 128;

  std::byte* start;

  /// Twice the rounds that it has summed, plus one if it has posted the next round's terms.
  std::atomic_ref<Index> stage() const { return std::atomic_ref(*reinterpret_cast<Index*>(start)); }
  std::byte* values() const { return start + header_bytes; }
};

/// Writes to a board past the caches, which is quicker than taking each line back from the rank
/// that last read it. `to` starts a cache line.
void post(const std::byte* from, std::size_t bytes, std::byte* to) {
  namespace hn = hwy::HWY_NAMESPACE;
  constexpr hn::Full128<std::uint8_t> vector;
  const std::size_t lines = bytes / 64 * 64;
  for (std::size_t at = 0; at < lines; at += hn::Lanes(vector)) {
    hn::Stream(hn::LoadU(vector, reinterpret_cast<const std::uint8_t*>(from + at)), vector,
               reinterpret_cast<std::uint8_t*>(to + at));
  }
  std::memcpy(to + lines, from + lines, bytes - lines);
}

/// Each rank posts the terms of the others' shares, sums its own share, and fetches theirs. Nothing
/// is overwritten early: a stage is reached only after all have read what it replaces.
class SharedSum final : public Reduction {
 public:
  SharedSum(const Summands& values, std::vector<Board> boards, int rank)
      : values_(values), boards_(std::move(boards)), rank_(rank) {}

  void start() override {
    for (int other = 0; other < std::ssize(boards_); ++other) {
      if (other != rank_) post_values(share(other));
    }
    advance();
    under_way_ = true;
  }

  void progress() override {
    if (under_way_ && stage_ % 2 == 1 && all_have_caught_up()) {
      sum_share();
      advance();
    }
    if (under_way_ && stage_ % 2 == 0 && all_have_caught_up()) {
      for (int other = 0; other < std::ssize(boards_); ++other) {
        if (other != rank_) fetch_share(other);
      }
      under_way_ = false;
    }
  }

  void wait() override {
    for (progress(); under_way_; progress()) std::this_thread::yield();
  }

 private:
  std::byte* own_values() const { return static_cast<std::byte*>(values_.data); }

  /// In whole cache lines, but for the end.
  Range share(int rank) const {
    constexpr Index unit = 32;
    const Range units = share_of(divide_up(values_.count, unit), rank, std::ssize(boards_));
    return {std::min(values_.count, units.begin * unit), std::min(values_.count, units.end * unit)};
  }

  void advance() {
    hwy::FlushStream();
    boards_[rank_].stage().store(++stage_, std::memory_order_release);
  }

  bool all_have_caught_up() const {
    return std::ranges::all_of(boards_, [this](const Board& board) {
      return board.stage().load(std::memory_order_acquire) >= stage_;
    });
  }

  std::size_t bytes_of(Index count) const { return count * size_of(values_.type); }

  void post_values(Range some) const {
    const std::size_t offset = bytes_of(some.begin);
    post(own_values() + offset, bytes_of(some.size()), boards_[rank_].values() + offset);
  }

  void fetch_share(int rank) const {
    const std::size_t offset = bytes_of(share(rank).begin);
    std::memcpy(own_values() + offset, boards_[rank].values() + offset,
                bytes_of(share(rank).size()));
  }

  /// In the order of the ranks, a block at a time.
  template <class Stored, class Widen, class Narrow>
  void sum_as(const Widen& widen, const Narrow& narrow) const {
    constexpr Index block = 1024;
    const Range own = share(rank_);
    for (Index first = own.begin; first < own.end; first += block) {
      const Index count = std::min(block, own.end - first);
      const auto part = [first](std::byte* all) { return reinterpret_cast<Stored*>(all) + first; };
      std::array<std::remove_cvref_t<decltype(widen(Stored{}))>, block> sums{};
      for (int rank = 0; rank < std::ssize(boards_); ++rank) {
        const Stored* terms = part(rank == rank_ ? own_values() : boards_[rank].values());
        for (Index i = 0; i < count; ++i) sums[i] += widen(terms[i]);
      }
      std::transform(sums.begin(), sums.begin() + count, part(own_values()), narrow);
      post_values({first, first + count});
    }
  }

  void sum_share() const {
    if (values_.type == DataType::bfloat16) {
      sum_as<std::uint16_t>(from_bfloat16, to_bfloat16);
    } else if (values_.type == DataType::float64) {
      sum_as<double>(std::identity(), std::identity());
    } else {
      sum_as<float>(std::identity(), std::identity());
    }
  }

  Summands values_;
  std::vector<Board> boards_;
  int rank_;
  Index stage_ = 0;
  bool under_way_ = false;
};

class SharedCollective final : public Collective {
 public:
  SharedCollective(MPI_Comm ranks, std::unique_ptr<Collective> otherwise)
      : ranks_(ranks), otherwise_(std::move(otherwise)) {
    check_mpi(MPI_Comm_rank(ranks, &rank_));
    check_mpi(MPI_Comm_size(ranks, &size_));
  }
  SharedCollective(const SharedCollective&) = delete;
  SharedCollective& operator=(const SharedCollective&) = delete;
  /// Not with each sum, since this waits for the other ranks, and one may be unwinding alone.
  ~SharedCollective() override {
    for (MPI_Win& window : windows_) MPI_Win_free(&window);
  }

  std::unique_ptr<Reduction> plan_sum(const Summands& values) override {
    const std::size_t bytes = 2 * Board::header_bytes + values.count * size_of(values.type);
    if (!has_room(bytes * size_)) return otherwise_->plan_sum(values);

    void* own = nullptr;
    MPI_Win window = MPI_WIN_NULL;
    check_mpi(MPI_Win_allocate_shared(static_cast<MPI_Aint>(bytes), 1, MPI_INFO_NULL, ranks_,
                                      static_cast<void*>(&own), &window));
    windows_.push_back(window);
    std::memset(own, 0, bytes);
    std::vector<Board> boards(size_);
    for (int rank = 0; rank < size_; ++rank) {
      MPI_Aint size = 0;
      int unit = 0;
      void* start = nullptr;
      check_mpi(MPI_Win_shared_query(window, rank, &size, &unit, static_cast<void*>(&start)));
      // MPI promises no alignment. Whole pages are shared, so every rank skips as much.
      std::size_t room = bytes;
      boards[rank].start = static_cast<std::byte*>(std::align(Board::header_bytes, 1, start, room));
    }
    check_mpi(MPI_Barrier(ranks_));
    return std::make_unique<SharedSum>(values, std::move(boards), rank_);
  }

 private:
  /// A container may have only 64 MiB, which MPI needs too. Using more than there is would be a bus
  /// error.
  bool has_room(std::size_t bytes) const {
    std::error_code unknown;
    const std::uintmax_t available = std::filesystem::space("/dev/shm", unknown).available;
    int room = !unknown && available / 2 > bytes + (std::size_t{8} << 20U) * size_ ? 1 : 0;
    check_mpi(MPI_Allreduce(MPI_IN_PLACE, &room, 1, MPI_INT, MPI_MIN, ranks_));
    return room == 1;
  }

  MPI_Comm ranks_;
  std::unique_ptr<Collective> otherwise_;
  std::vector<MPI_Win> windows_;
  int rank_ = 0;
  int size_ = 1;
};

}  // namespace

std::unique_ptr<Collective> make_shared_collective(MPI_Comm ranks,
                                                   std::unique_ptr<Collective> otherwise) {
  return std::make_unique<SharedCollective>(ranks, std::move(otherwise));
}

}  // namespace lockstep
