#include "data/loader.h"

#include <algorithm>
#include <utility>

namespace lockstep {

Loader::Loader(const Dataset& dataset, LabelLimit limit, const Sampler& sampler, Range steps,
               std::vector<BatchMemory> slots, int workers)
    : dataset_(dataset),
      limit_(std::move(limit)),
      sampler_(sampler),
      steps_(steps),
      slots_(std::move(slots)),
      parts_(std::max(workers, 1)),
      own_reader_(dataset),
      next_task_(steps.begin * parts_),
      progress_(slots_.size()) {
  for (int i = 0; i < workers; ++i) {
    workers_.emplace_back([this](const std::stop_token& stop) { work(stop); });
  }
}

void Loader::wait(Index step) {
  if (workers_.empty()) {
    fill(own_reader_, step, 0);
    return;
  }
  std::unique_lock lock(mutex_);
  const Progress& progress = progress_[slot_of(step)];
  batch_done_.wait(lock, [&] { return progress.parts_done == parts_; });
  if (progress.error) std::rethrow_exception(progress.error);
}

void Loader::release() {
  {
    const std::scoped_lock lock(mutex_);
    progress_[slot_of(steps_.begin++)] = {};
  }
  slot_freed_.notify_all();
}

void Loader::work(const std::stop_token& stop) {
  RecordReader reader(dataset_);
  const auto has_task = [this] {
    return next_task_ / parts_ < std::min(steps_.end, steps_.begin + std::ssize(slots_));
  };
  std::unique_lock lock(mutex_);
  while (slot_freed_.wait(lock, stop, has_task) && !stop.stop_requested()) {
    const Index task = next_task_++;
    lock.unlock();
    std::exception_ptr error;
    try {
      fill(reader, task / parts_, static_cast<int>(task % parts_));
    } catch (...) {
      error = std::current_exception();
    }
    lock.lock();
    Progress& progress = progress_[slot_of(task / parts_)];
    if (error) progress.error = error;
    if (++progress.parts_done == parts_) batch_done_.notify_one();
  }
}

void Loader::fill(RecordReader& reader, Index step, int part) const {
  const BatchMemory& batch = slots_[slot_of(step)];
  const Shard shard = sampler_.shard(step);
  const std::size_t row_bytes = batch.pixels.size() / batch.labels.size();
  const Range rows = share_of(std::ssize(batch.labels), part, parts_);
  for (auto row = static_cast<int>(rows.begin); row < rows.end; ++row) {
    const std::span<std::byte> pixels = batch.pixels.subspan(row * row_bytes, row_bytes);
    if (row < shard.rows) {
      const Record record = reader.read_sample(sampler_.sample(shard, row), limit_);
      batch.labels[row] = record.label;
      std::ranges::copy(record.pixels, pixels.begin());
    } else {
      batch.labels[row] = batch.padding;
      std::ranges::fill(pixels, std::byte{0});
    }
  }
}

}  // namespace lockstep
