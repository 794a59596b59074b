#include "train/inference.h"

#include <algorithm>

#include "core/text.h"
#include "layers/rewrites.h"

namespace lockstep {
namespace {

Sampler in_key_order(const Source& source, int rows, const World& world) {
  const auto batch = std::min<Index>({Index{rows} * world.size(), source.size(), no_limit});
  return {source.size(), static_cast<int>(batch), world.rank(), world.size()};
}

void sum_confusions(Tally& tally, const World& world) {
  struct Entry {
    std::int32_t label, guess;
    Index count;
  };
  std::vector<Entry> own;
  for (const auto& [pair, count] : std::exchange(tally.confusions, {}))
    own.push_back({pair.first, pair.second, count});
  for (const Entry& entry : world.gather_values<Entry>(own))
    tally.confusions[{entry.label, entry.guess}] += entry.count;
}

PlannedNetwork plan(const Graph& graph, BuildOptions options, Replica* replica, Device& device,
                    World& world) {
  PlannedNetwork planned;
  world.together([&] {
    if (replica == nullptr) check_could_fit(graph, options.batch, options.precision, device);
    options.optimize = device.optimize;
    Network network = build_network(graph, options);
    pack_weights(network.program, *device.backend);
    planned = plan_to_fit(std::move(network), graph, device,
                          replica != nullptr ? &replica->executor() : nullptr);
  });
  return planned;
}

}  // namespace

Inference::Inference(const Graph& graph, const Normalization& normalization, const Source& source,
                     const Preparation& preparation, const Options& options, Device& device,
                     World& world)
    : backend_(*device.backend),
      world_(world),
      job_{source, preparation,
           in_key_order(source, divide_up(options.rows, preparation.framing.views), world),
           options.workers},
      planned_(plan(graph,
                    {.batch = job_.sampler.capacity(),
                     .source = source.type(),
                     .normalization = normalization,
                     .goal = options.goal,
                     .precision = options.precision,
                     .targets = preparation.by_targets(),
                     .views = preparation.framing.views},
                    options.replica, device, world)),
      executor_(
          planned_.plan, backend_,
          options.replica != nullptr ? options.replica->lend_to(planned_.network) : Borrowed{}) {}

void Inference::run(const std::function<void(const PassResults&)>& on_batch) {
  const Index batches = job_.sampler.steps_per_epoch();
  executor_.run_once();
  Feed feed(backend_, executor_, planned_.network, job_, {0, batches});
  while (feed.submitted() < batches) {
    // Agreed for each batch, so that no rank waits long for the others, or after one has failed.
    world_.together([&] { feed.fetch(); });
    feed.submit();
    if (feed.full()) on_batch(feed.collect());
  }
  while (feed.in_flight() > 0) on_batch(feed.collect());
}

Tally Inference::score(const std::function<void(Index)>& on_batch) {
  Tally tally;
  tally.labelled = job_.preparation.labels && job_.preparation.labels->labelled;
  run([&](const PassResults& results) {
    for (const Score& one : results.scores()) tally.add(one);
    on_batch(results.shard.offset + results.shard.global_rows);
  });
  world_.sum(tally.sums());
  sum_confusions(tally, world_);
  return tally;
}

std::string to_string(const Tally& tally) {
  if (!tally.labelled)
    return fmt::format("loss {:.6g} on {}", tally.loss(), counted(tally.count(), "sample"));
  return fmt::format("loss {:.4f}, top-1 {:.2f}%, top-5 {:.2f}% on {}", tally.loss(),
                     100 * tally.top1(), 100 * tally.top5(), counted(tally.count(), "sample"));
}

}  // namespace lockstep
