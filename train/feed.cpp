#include "train/feed.h"

#include <cstring>

namespace lockstep {

HostBatches::HostBatches(Backend& backend, const Network& network)
    : state_offset_(network.state.offset) {
  for (int i = 0; i < count; ++i) {
    std::byte* base = memory_.emplace_back(backend.allocate_host(network.input.bytes)).get();
    slots_.push_back({{reinterpret_cast<std::int32_t*>(base + network.labels.offset),
                       network.labels.bytes / sizeof(std::int32_t)},
                      {base + network.pixels.offset, network.pixels.bytes},
                      padding_label});
  }
}

const std::byte* HostBatches::seal(const StepState& state) {
  std::byte* base = memory_[state.step % count].get();
  std::memcpy(base + state_offset_, &state, sizeof state);
  return base;
}

LabelLimit label_limit(const Graph& graph) {
  // The layer that sets the count is the last one with weights, not an activation after it.
  const Node* layer = &graph.output();
  while (layer->parameters.empty() && !layer->inputs.empty()) {
    layer = &graph.nodes()[layer->inputs[0]];
  }
  return {graph.output().shape.channels, layer->name};
}

Feed::Feed(Backend& backend, Executor& executor, const Network& network, const Source& source,
           Range steps)
    : sampler_(source.sampler),
      batches_(backend, network),
      loader_(source.dataset, source.labels, sampler_, steps, batches_.slots(), source.workers),
      pipeline_(backend, executor, network.input, network.scores),
      submitted_(steps.begin) {}

void Feed::submit(double learning_rate) {
  const Shard shard = sampler_.shard(submitted_);
  pipeline_.submit(batches_.seal({submitted_, static_cast<float>(learning_rate),
                                  1.0F / static_cast<float>(shard.global_rows), shard.first_row}));
  ++submitted_;
}

void Feed::collect(Tally& tally) {
  const std::size_t rows = sampler_.shard(collected()).rows;
  const auto* scores = reinterpret_cast<const Score*>(pipeline_.collect());
  for (const Score& score : std::span(scores, rows)) tally.add(score);
  loader_.release();
}

}  // namespace lockstep
