#pragma once

#include <memory>
#include <string>
#include <utility>

#include "runtime/cpu/cpu_backend.h"

namespace lockstep::test {

/// The CPU backend, for a test to replace parts of.
class WrappedBackend : public Backend {
 public:
  std::string description() const override { return "a test backend"; }
  bool synchronous() const override { return false; }
  std::optional<std::string> shortfall(Precision /*precision*/) const override { return {}; }
  std::optional<std::size_t> free_bytes() const override { return {}; }
  Memory allocate(std::size_t bytes) override { return cpu_->allocate(bytes); }
  Memory allocate_host(std::size_t bytes) override { return cpu_->allocate_host(bytes); }
  void copy(void* to, const void* from, std::size_t bytes, Lane lane) override {
    cpu_->copy(to, from, bytes, lane);
  }
  std::unique_ptr<Event> make_event() override { return cpu_->make_event(); }
  Kernel prepare(const Op& op, Lane lane) override { return cpu_->prepare(op, lane); }
  Launch capture(Launch step, Lane /*lane*/, bool /*warm_up*/) override { return step; }
  double time(const Launch& work, Lane lane) override { return cpu_->time(work, lane); }

 private:
  std::unique_ptr<Backend> cpu_ = make_cpu_backend(1);
};

}  // namespace lockstep::test
