#include "comm/waiting.h"

#include <utility>

namespace lockstep {
namespace {

class MarkedReduction final : public Reduction {
 public:
  explicit MarkedReduction(std::unique_ptr<Reduction> inner) : inner_(std::move(inner)) {}

  void start() override { inner_->start(); }
  void progress() override { inner_->progress(); }
  void wait() override {
    const WaitForRanks waiting;
    inner_->wait();
  }

 private:
  std::unique_ptr<Reduction> inner_;
};

class MarkedCollective final : public Collective {
 public:
  explicit MarkedCollective(std::unique_ptr<Collective> inner) : inner_(std::move(inner)) {}

  std::unique_ptr<Reduction> plan_sum(const Summands& values) override {
    const WaitForRanks waiting;
    return std::make_unique<MarkedReduction>(inner_->plan_sum(values));
  }

 private:
  std::unique_ptr<Collective> inner_;
};

}  // namespace

std::unique_ptr<Collective> with_marked_waits(std::unique_ptr<Collective> collective) {
  return std::make_unique<MarkedCollective>(std::move(collective));
}

}  // namespace lockstep
