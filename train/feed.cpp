#include "train/feed.h"

#include <cstring>

namespace lockstep {

HostBatches::HostBatches(Backend& backend, const Network& network)
    : state_offset_(network.state.offset), views_(network.views) {
  for (int i = 0; i < count(network); ++i) {
    std::byte* base = memory_.emplace_back(backend.allocate_host(network.input.bytes)).get();
    slots_.push_back({{reinterpret_cast<RowInfo*>(base + network.rows.offset),
                       network.rows.bytes / sizeof(RowInfo)},
                      {base + network.pixels.offset, network.pixels.bytes},
                      {reinterpret_cast<PictureCut*>(base + network.cuts.offset),
                       network.cuts.bytes / sizeof(PictureCut)},
                      {reinterpret_cast<float*>(base + network.targets.offset),
                       network.targets.bytes / sizeof(float)}});
  }
}

void HostBatches::submit(Index pass, const Sampler& sampler, double learning_rate,
                         Pipeline& pipeline) {
  const Shard shard = sampler.shard(pass);
  const StepState state{shard.step,
                        static_cast<float>(learning_rate),
                        1.0F / static_cast<float>(shard.global_rows),
                        shard.first_row,
                        (views_ - 1) * sampler.capacity() + shard.rows,
                        shard.pass_rows,
                        shard.pass};
  std::byte* base = memory_[pass % memory_.size()].get();
  std::memcpy(base + state_offset_, &state, sizeof state);
  pipeline.submit(base, shard.pass + 1 == sampler.passes());
}

Feed::Feed(Backend& backend, Executor& executor, const Network& network, const Loader::Job& job,
           Range passes)
    : sampler_(job.sampler),
      network_(network),
      batches_(backend, network),
      loader_(job, passes, batches_.slots()),
      pipeline_(backend, executor, network.input, network.output, network.steps_per_launch),
      submitted_(passes.begin) {}

PassResults Feed::collect() {
  const Shard shard = sampler_.shard(submitted_ - in_flight());
  const std::byte* output = pipeline_.collect();
  loader_.release();
  return {shard, reinterpret_cast<const SolverState*>(output + network_.solver.offset),
          output + network_.results.offset};
}

}  // namespace lockstep
