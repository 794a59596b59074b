#include "runtime/tuner.h"

#include <gtest/gtest.h>

#include "core/error.h"
#include "runtime/executor.h"
#include "tests/support/wrapped_backend.h"

namespace lockstep::test {
namespace {

/// Offers several ways to add, and has a clock that only they move.
class Offering final : public WrappedBackend {
 public:
  Kernel prepare(const Op& op, Lane /*lane*/) override { return costing(10, op); }

  Alternatives alternatives(const Op& op, Lane /*lane*/) override {
    const Add add = std::get<Add>(op);
    const auto autotune = &Optimizations::autotune;
    return {"add",
            {{"slow", autotune, [=, this] { return costing(20, add); }},
             {"wrong", autotune, [=, this] { return costing(1, Add{add.a, add.a, add.sum}); }},
             {"good", autotune, [=, this] { return costing(good_cost, add); }},
             {"idle", autotune, [] { return Kernel{0, [](const Addresses&) { return [] {}; }}; }},
             {"declined", autotune, []() -> Kernel { throw Failure("no engine"); }},
             {"fused", &Optimizations::epilogue, [=, this] { return costing(2, add); }}}};
  }

  double time(const Launch& work, Lane /*lane*/) override {
    const double before = clock;
    work();
    return clock - before;
  }

  double good_cost = 5;
  double clock = 0;

 private:
  Kernel costing(double cost, const Op& op) {
    return {0, [=, this, kernel = WrappedBackend::prepare(op, Lane::compute)](const Addresses& at) {
              return [=, this, launch = kernel.bind(at)] {
                clock += cost;
                launch();
              };
            }};
  }
};

Choices tune(Offering& backend, const Optimizations& optimize, const Choices& known = {}) {
  Program program;
  const auto values = [&] { return program.transient(300'001, DataType::bfloat16); };
  program.instructions.push_back({Add{values(), values(), values()}});
  Tuner tuner(backend, optimize, known);
  make_plan(program, backend, &tuner);
  return tuner.used();
}

TEST(Tuner, TakesTheFastestThatIsRightAndAllowed) {
  Offering backend;
  EXPECT_EQ(tune(backend, {.autotune = true}).begin()->second, "good");
  EXPECT_EQ(tune(backend, {.autotune = true, .epilogue = true}).begin()->second, "fused");
  EXPECT_EQ(tune(backend, {}), Choices());
  backend.good_cost = 9.9;
  EXPECT_EQ(tune(backend, {.autotune = true}).begin()->second, "plain");
}

TEST(Tuner, NeverTimesAKnownChoiceAgain) {
  Offering backend;
  const Choices first = tune(backend, {.autotune = true});
  backend.good_cost = 99;
  backend.clock = 0;
  EXPECT_EQ(tune(backend, {.autotune = true}, first), first);
  EXPECT_EQ(backend.clock, 0);
}

}  // namespace
}  // namespace lockstep::test
