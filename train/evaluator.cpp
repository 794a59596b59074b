#include "train/evaluator.h"

#include <algorithm>

#include "core/text.h"

namespace lockstep {
namespace {

Sampler in_key_order(const Dataset& dataset, int rows, const World& world) {
  const auto batch = std::min<Index>({Index{rows} * world.size(), dataset.size(), no_limit});
  return {dataset.size(), static_cast<int>(batch), world.rank(), world.size()};
}

}  // namespace

Evaluator::Evaluator(const Graph& graph, const Normalization& normalization, const Dataset& dataset,
                     const Options& options, Backend& backend, World& world)
    : backend_(backend),
      world_(world),
      source_{dataset, label_limit(graph), in_key_order(dataset, options.rows, world),
              options.workers},
      network_(build_network(graph, {source_.sampler.capacity(), dataset.type(), normalization})),
      executor_(make_plan(network_.program, backend), backend,
                options.weights != nullptr ? Borrowed{{network_.weights.buffer, options.weights}}
                                           : Borrowed{}) {}

Tally Evaluator::run(const std::function<void(double)>& on_batch) {
  Tally tally;
  const Index batches = source_.sampler.steps_per_epoch();
  Feed feed(backend_, executor_, network_, source_, {0, batches});
  while (feed.collected() < batches) {
    if (feed.submitted() < batches) {
      // Agreed for each batch, so that no rank waits long for the others, or after one has failed.
      world_.together([&] { feed.fetch(); });
      feed.submit();
    }
    if (feed.full() || feed.submitted() == batches) {
      feed.collect(tally);
      on_batch(static_cast<double>(feed.collected()) / static_cast<double>(batches));
    }
  }
  world_.sum(tally.sums());
  return tally;
}

std::string to_string(const Tally& tally) {
  return fmt::format("loss {:.4f}, top-1 {:.2f}%, top-5 {:.2f}% on {}", tally.loss(),
                     100 * tally.top1(), 100 * tally.top5(), counted(tally.count(), "sample"));
}

}  // namespace lockstep
