// Stream ordering, on a CPU: a backend that puts off all work for as long as the events allow.
#include <gtest/gtest.h>

#include <algorithm>
#include <array>
#include <cstring>
#include <deque>

#include "runtime/pipeline.h"
#include "tests/support/sample_network.h"
#include "tests/support/wrapped_backend.h"

namespace lockstep::test {
namespace {

/// Work runs only when the host waits. Then `favourite` races ahead, and the other lanes move, in a
/// random order, only when it is blocked. Before an op runs, its outputs and workspace are filled
/// with NaNs, which poisons any buffer that was wrongly taken for dead.
class DelayedBackend final : public WrappedBackend {
 public:
  DelayedBackend(int favourite, int seed) : favourite_(favourite), random_(seed) {}

  void copy(void* to, const void* from, std::size_t bytes, Lane lane) override {
    queue(lane).push_back({[=] { std::memcpy(to, from, bytes); }});
  }

  std::unique_ptr<Event> make_event() override { return std::make_unique<DelayedEvent>(*this); }

  Kernel prepare(const Op& op, Lane lane) override {
    const auto* reduce = std::get_if<Allreduce>(&op);
    const Kernel kernel =
        reduce != nullptr ? doubling(reduce->values) : WrappedBackend::prepare(op, lane);
    const Access access = Instruction{op}.access();
    return {kernel.workspace_bytes,
            [=, this](const Addresses& at) -> Launch {
              const Launch poisoned = [=, launch = kernel.bind(at)] {
                std::memset(at.workspace, 0xff, kernel.workspace_bytes);
                std::memset(at.scratch, 0xff, kernel.scratch_bytes);
                for (const View& view : access.writes) {
                  const bool read = std::ranges::contains(access.reads, view.buffer, &View::buffer);
                  if (!read) std::memset(at.of(view), 0xff, view.bytes);
                }
                launch();
              };
              return [=, this] { queue(lane).push_back({poisoned}); };
            },
            kernel.scratch_bytes};
  }

 private:
  using Mark = std::shared_ptr<bool>;

  Kernel doubling(const View& values) {
    if (values.type != DataType::float64)
      return WrappedBackend::prepare(Add{values, values, values}, Lane::compute);
    return {0, [values](const Addresses& at) -> Launch {
              return [=] {
                for (double& value : std::span(at.of<double>(values), values.count())) value *= 2;
              };
            }};
  }

  struct Item {
    Launch run;
    Mark after{};
  };

  class DelayedEvent final : public Event {
   public:
    explicit DelayedEvent(DelayedBackend& backend) : backend_(backend) {}
    void record(Lane lane) override {
      passed_ = std::make_shared<bool>(false);
      backend_.queue(lane).push_back({[mark = passed_] { *mark = true; }});
    }
    void block(Lane lane) override {
      backend_.queue(lane).push_back({[] {}, passed_});
    }
    void wait() override {
      while (!*passed_) backend_.run_one();
    }

   private:
    DelayedBackend& backend_;
    Mark passed_ = std::make_shared<bool>(true);
  };

  std::deque<Item>& queue(Lane lane) { return queues_[static_cast<int>(lane)]; }

  void run_one() {
    std::vector<int> ready;
    for (int lane = 0; std::cmp_less(lane, lane_count); ++lane) {
      const auto& items = queues_[lane];
      if (!items.empty() && (!items[0].after || *items[0].after)) ready.push_back(lane);
    }
    if (ready.empty()) throw std::logic_error("deadlock");
    const bool favoured = std::ranges::contains(ready, favourite_);
    auto& items = queues_[favoured ? favourite_ : ready[random_.bits(draws_++) % ready.size()]];
    items.front().run();
    items.pop_front();
  }

  int favourite_;
  Random random_;
  std::uint32_t draws_ = 0;
  std::array<std::deque<Item>, lane_count> queues_;
};

/// The bits of every step's scores and of the final weights.
std::vector<std::byte> train(const SampleNetwork& sample, const Plan& plan, Backend& backend) {
  const Network& network = sample.network;
  Executor executor(plan, backend);
  write_weights(network, sample.weights, executor);
  // As few host buffers as the pipeline's contract allows.
  const int slots = Pipeline::depth * network.steps_per_launch;
  std::vector<std::vector<std::byte>> inputs(slots);
  Pipeline pipeline(backend, executor, network.input, network.results, network.steps_per_launch);
  std::vector<std::byte> bits;
  const auto collect = [&] {
    std::copy_n(pipeline.collect(), network.results.bytes, std::back_inserter(bits));
  };
  for (int step = 0; step < 5 * network.steps_per_launch; ++step) {
    if (pipeline.in_flight() == slots) collect();
    pipeline.submit((inputs[step % slots] = sample.input(step)).data(), sample.last_pass(step));
  }
  while (pipeline.in_flight() > 0) collect();
  const std::vector<float> weights = read_floats(executor, network.weights);
  std::ranges::copy(std::as_bytes(std::span(weights)), std::back_inserter(bits));
  return bits;
}

class Lanes : public testing::Test {
 protected:
  /// With one lane and no sharing of memory, there is nothing to get wrong.
  std::vector<std::byte> expected() const {
    Program program = sample.network.program;
    for (Buffer& buffer : program.buffers) buffer.persistent = true;
    for (Instruction& instruction : program.instructions) instruction.lane = Lane::compute;
    DelayedBackend backend(0, 0);
    return train(sample, make_plan(program, backend), backend);
  }

  /// Whether every schedule that is tried gives the right bits. Lane 4 favours none.
  bool always_right(const Program& program, const std::function<void(Plan&)>& spoil) const {
    const std::vector<std::byte> right = expected();
    for (int trial = 0; trial < 10; ++trial) {
      DelayedBackend backend(trial % 5, trial);
      Plan plan = make_plan(program, backend);
      spoil(plan);
      if (train(sample, plan, backend) != right) return false;
    }
    return true;
  }

  SampleNetwork sample{
      {3, {12, 10}}, branching_layers, {.batch = 4, .goal = Goal::gradients, .reduce = true}, true};
};

TEST_F(Lanes, DerivedWaitsHoldUnderAnyDelay) {
  EXPECT_TRUE(always_right(sample.network.program, [](Plan&) {}));
}

TEST_F(Lanes, WaitsHoldWithSynchronizedNormsAndAccumulation) {
  sample = {{3, {12, 10}},
            normalized_layers,
            {.batch = 4, .goal = Goal::gradients, .reduce = true, .accumulate = true},
            true};
  EXPECT_TRUE(always_right(sample.network.program, [](Plan&) {}));
}

TEST_F(Lanes, WaitsHoldWithAllThatAGpuTurnsOn) {
  for (const bool accumulate : {false, true}) {
    Optimizations optimize = Optimizations::for_gpu();
    optimize.bf16_gradients = accumulate;
    sample = {{3, {8, 7}},
              residual_layers,
              {.batch = 3,
               .goal = Goal::gradients,
               .precision = Precision::bf16,
               .reduce = true,
               .accumulate = accumulate,
               .optimize = optimize},
              true};
    ASSERT_GT(sample.network.buckets.size(), 1);
    sample.network.steps_per_launch = accumulate ? 1 : 2;
    EXPECT_TRUE(always_right(sample.network.program, [](Plan&) {}));
  }
}

TEST_F(Lanes, WaitsCoverBuffersThatShareMemory) {
  for (int seed = 0; seed < 4; ++seed) {
    Program program = sample.network.program;
    for (std::uint32_t i = 0; Instruction& instruction : program.instructions) {
      instruction.lane = static_cast<Lane>(Random(seed).bits(i++) % 2);
    }
    EXPECT_TRUE(always_right(program, [](Plan&) {})) << "seed " << seed;
  }
}

TEST_F(Lanes, EveryWaitIsNeeded) {
  DelayedBackend backend(0, 0);
  const Waits waits = make_plan(sample.network.program, backend).waits;
  int tried = 0;
  for (std::size_t i = 0; i < waits.size(); ++i) {
    if (waits[i].empty()) continue;
    ++tried;
    EXPECT_FALSE(always_right(sample.network.program, [i](Plan& plan) { plan.waits[i].clear(); }))
        << sample.network.program.instructions[i].label();
  }
  EXPECT_EQ(tried, 2 * sample.network.buckets.size());
}

}  // namespace
}  // namespace lockstep::test
