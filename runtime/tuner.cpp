#include "runtime/tuner.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "core/error.h"
#include "core/random.h"

namespace lockstep {
namespace {

constexpr const char* plain = "plain";
/// A gain smaller than the timer's noise is not worth leaving the plain way for.
constexpr double least_gain = 1.02;
constexpr std::size_t most_extra_workspace = 256 << 20;

/// Memory for one op alone, with noise in its inputs.
class Trial {
 public:
  Trial(const Op& op, Lane lane, Backend& backend)
      : backend_(backend), lane_(lane), access_(Instruction{op}.access()) {
    std::map<int, std::size_t> sizes;
    for (const auto* views : {&access_.reads, &access_.writes}) {
      for (const View& view : *views) {
        sizes[view.buffer] = std::max(sizes[view.buffer], view.offset + view.bytes);
      }
    }
    buffers_.resize(sizes.rbegin()->first + 1);
    for (const auto& [buffer, bytes] : sizes) {
      buffers_[buffer] = owned_.emplace_back(backend.allocate(bytes)).get();
    }
    for (Index i = 0; const View& view : access_.reads) fill(view, Random(++i));
    if (const auto* moments = std::get_if<ConvMoments>(&op)) {
      const StepState full_batch{.rows = moments->sums.layout.batch};
      copy(address(moments->sums.state), &full_batch, sizeof full_batch);
    }
  }

  struct Result {
    double seconds;
    std::vector<std::vector<double>> outputs;
  };

  Result run(const Kernel& kernel) {
    // Or a kernel that wrote nothing would pass for the one before it.
    for (const View& view : access_.writes) fill(view, Random(0));
    const Memory workspace = backend_.allocate(kernel.workspace_bytes);
    const std::size_t step = round_up(kernel.scratch_bytes, alignment);
    const Memory scratch = backend_.allocate(step * backend_.threads());
    const Launch launch = kernel.bind({buffers_, workspace.get(), nullptr, scratch.get(), step});
    // Several at once and captured, as a step is, or the host's part would hide a small kernel's.
    const Launch several = backend_.capture(
        [&] {
          for (int i = 0; i < 4; ++i) launch();
        },
        lane_, true);
    Result result{HUGE_VAL, {}};
    for (int round = 0; round < 3; ++round) {
      result.seconds = std::min(result.seconds, backend_.time(several, lane_));
    }
    for (const View& view : access_.writes) result.outputs.push_back(sample(view));
    return result;
  }

 private:
  std::byte* address(const View& view) const { return buffers_[view.buffer] + view.offset; }

  void copy(void* to, const void* from, std::size_t bytes) {
    backend_.time([&] { backend_.copy(to, from, bytes, lane_); }, lane_);
  }

  /// A short run of small values, doubled on the device until it fills the view.
  void fill(const View& view, Random random) {
    const Index count = std::min<Index>(view.count(), 50'000 + random.child(1).bits(0) % 10'000);
    std::vector<std::byte> noise(count * size_of(view.type));
    for (Index i = 0; i < count && view.type != DataType::float64; ++i) {
      Array{noise.data(), view.type}.set(i, random.uniform(i) / 4 - 0.125F);
    }
    copy(address(view), noise.data(), noise.size());
    for (std::size_t done = noise.size(); done < view.bytes; done *= 2) {
      copy(address(view) + done, address(view), std::min(done, view.bytes - done));
    }
  }

  /// Both ends, where padding and partial tiles are.
  std::vector<double> sample(const View& view) {
    const Index count = std::min<Index>(view.count(), 1 << 16);
    std::vector<double> values;
    std::vector<double> stored(count);
    for (const Index first : {Index{0}, view.count() - count}) {
      const View part = view.part({first, first + count});
      copy(stored.data(), address(part), part.bytes);
      for (Index i = 0; i < count; ++i) {
        values.push_back(view.type == DataType::float64 ? stored[i]
                                                        : Array{stored.data(), view.type}[i]);
      }
    }
    return values;
  }

  Backend& backend_;
  Lane lane_;
  Access access_;
  std::vector<Memory> owned_;
  std::vector<std::byte*> buffers_;
};

/// Within a few roundings to 16 bits.
bool alike(const std::vector<double>& found, const std::vector<double>& right) {
  double largest = 0;
  for (const double value : right) largest = std::max(largest, std::abs(value));
  return std::ranges::equal(found, right,
                            [=](double a, double b) { return std::abs(a - b) <= largest / 50; });
}

std::optional<Kernel> unless_declined(const Candidate& candidate) {
  try {
    return candidate.prepare();
  } catch (const Error&) {
    return std::nullopt;
  }
}

}  // namespace

Tuner::Tuner(Backend& backend, const Optimizations& optimize, Choices known, bool times)
    : backend_(backend), optimize_(optimize), known_(std::move(known)), times_(times) {}

Kernel Tuner::prepare(const Op& op, Lane lane) {
  auto [problem, candidates] = backend_.alternatives(op, lane);
  std::erase_if(candidates, [this](const Candidate& any) { return !(optimize_.*any.needs); });
  if (candidates.empty()) return backend_.prepare(op, lane);

  // A switch that takes candidates away makes it another problem.
  problem += fmt::format(", of {} up to {}", candidates.size(), candidates.back().name);
  if (!known_.contains(problem)) known_[problem] = times_ ? fastest(op, lane, candidates) : plain;
  const std::string& name = used_[problem] = known_[problem];
  const auto chosen = std::ranges::find(candidates, name, &Candidate::name);
  const auto kernel = chosen == candidates.end() ? std::nullopt : unless_declined(*chosen);
  return kernel ? *kernel : backend_.prepare(op, lane);
}

std::string Tuner::fastest(const Op& op, Lane lane, const std::vector<Candidate>& candidates) {
  Trial trial(op, lane, backend_);
  const Kernel reference = backend_.prepare(op, lane);
  const Trial::Result right = trial.run(reference);
  std::string best = plain;
  double best_seconds = right.seconds;
  for (const Candidate& candidate : candidates) {
    const std::optional<Kernel> kernel = unless_declined(candidate);
    if (!kernel || kernel->workspace_bytes > reference.workspace_bytes + most_extra_workspace) {
      continue;
    }
    try {
      const Trial::Result result = trial.run(*kernel);
      if (result.seconds * least_gain < best_seconds &&
          std::ranges::equal(result.outputs, right.outputs, alike)) {
        best = candidate.name;
        best_seconds = result.seconds;
      }
    } catch (const Error&) {  // NOLINT(bugprone-empty-catch): a library may decline this late.
    }
  }
  return best;
}

}  // namespace lockstep
