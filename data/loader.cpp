#include "data/loader.h"

#include <algorithm>
#include <utility>

#include "data/kept_rows.h"

namespace lockstep {
namespace {

int workers_of(const Loader::Job& job) { return job.preparation.kept ? 0 : job.workers; }

}  // namespace

Loader::Loader(const Job& job, Range passes, std::vector<BatchMemory> slots)
    : job_(job),
      passes_(passes),
      slots_(std::move(slots)),
      // Handing out less than a few rows costs more than it gains.
      parts_(std::max(1, std::min(workers_of(job), job.sampler.capacity() / 4))),
      own_maker_(job.source, job.preparation),
      next_task_(passes.begin * parts_),
      progress_(slots_.size()) {
  for (int i = 0; i < workers_of(job); ++i) {
    workers_.emplace_back([this](const std::stop_token& stop) { work(stop); });
  }
}

void Loader::wait(Index pass) {
  if (workers_.empty()) {
    fill(own_maker_, pass, 0);
    return;
  }
  std::unique_lock lock(mutex_);
  const Progress& progress = progress_[slot_of(pass)];
  batch_done_.wait(lock, [&] { return progress.parts_done == parts_; });
  if (progress.error) std::rethrow_exception(progress.error);
}

void Loader::release() {
  {
    const std::scoped_lock lock(mutex_);
    progress_[slot_of(passes_.begin++)] = {};
  }
  slot_freed_.notify_all();
}

void Loader::work(const std::stop_token& stop) {
  SampleMaker maker(job_.source, job_.preparation);
  const auto has_task = [this] {
    return next_task_ / parts_ < std::min(passes_.end, passes_.begin + std::ssize(slots_));
  };
  std::unique_lock lock(mutex_);
  while (slot_freed_.wait(lock, stop, has_task) && !stop.stop_requested()) {
    const Index task = next_task_++;
    lock.unlock();
    std::exception_ptr error;
    try {
      fill(maker, task / parts_, static_cast<int>(task % parts_));
    } catch (...) {
      error = std::current_exception();
    }
    lock.lock();
    Progress& progress = progress_[slot_of(task / parts_)];
    if (error) progress.error = error;
    if (++progress.parts_done == parts_) batch_done_.notify_one();
  }
}

/// Fills those of `rows` that need no work of their own, and gives the first that is left.
int Loader::fill_at_once(SampleMaker& maker, const BatchMemory& batch, const Shard& shard,
                         Range rows) const {
  const Sampler& sampler = job_.sampler;
  const Preparation& preparation = job_.preparation;
  const auto first = static_cast<int>(rows.begin);
  const int count = std::min(static_cast<int>(rows.end), shard.rows) - first;
  if (count <= 0 || preparation.framing.views > 1) return first;
  const auto samples_from = [&](int row, int length) {
    const Index sample = sampler.sample(shard, row);
    return Range{sample, sample + length};
  };
  if (preparation.kept) {
    const int run = sampler.shuffle ? 1 : count;
    for (int row = first; row < first + count; row += run) {
      const Range samples = samples_from(row, run);
      preparation.kept->keep(samples, maker);
      preparation.kept->copy(samples, row, batch.rows, batch.pixels, batch.targets);
    }
    return first + count;
  }
  if (sampler.shuffle || preparation.labels || !batch.cuts.empty()) return first;
  const std::size_t row_bytes = batch.pixels.size() / batch.rows.size();
  if (!job_.source.read_rows(samples_from(first, count),
                             batch.pixels.subspan(first * row_bytes, count * row_bytes))) {
    return first;
  }
  std::ranges::fill(batch.rows.subspan(first, count), RowInfo{.label = 0});
  return first + count;
}

void Loader::fill(SampleMaker& maker, Index pass, int part) const {
  const BatchMemory& batch = slots_[slot_of(pass)];
  const Sampler& sampler = job_.sampler;
  const Shard shard = sampler.shard(pass);
  const std::size_t row_bytes = batch.pixels.size() / batch.rows.size();
  const Range rows = share_of(std::ssize(batch.rows), part, parts_);
  const int per_view = static_cast<int>(batch.rows.size()) / job_.preparation.framing.views;
  for (int place = fill_at_once(maker, batch, shard, rows); place < rows.end; ++place) {
    const int row = place % per_view;
    const std::span<std::byte> pixels = batch.pixels.subspan(place * row_bytes, row_bytes);
    if (row < shard.rows && job_.shelf != nullptr) {
      const Index sample = sampler.sample(shard, row);
      batch.rows[row] =
          maker.describe(sample, shard.epoch, job_.shelf->pictures[sample], batch.cuts[row]);
    } else if (row < shard.rows && !batch.cuts.empty()) {
      batch.rows[row] =
          maker.stage(sampler.sample(shard, row), shard.epoch, pixels, batch.cuts[row]);
      batch.cuts[row].offset = static_cast<Index>(row * row_bytes);
    } else if (row < shard.rows) {
      const Index partner =
          job_.preparation.augmentation.mixes() ? sampler.partner(shard, row) : -1;
      batch.rows[place] =
          maker.make(sampler.sample(shard, row), partner, shard.epoch, pixels, place / per_view);
      std::ranges::copy(maker.targets(), batch.targets.data() + row * maker.targets().size());
    } else {
      batch.rows[place] = {};
      if (!batch.cuts.empty()) batch.cuts[row] = {};
      std::ranges::fill(pixels, std::byte{0});
    }
  }
}

}  // namespace lockstep
