#include "train/profile.h"

#include <algorithm>
#include <cmath>

namespace lockstep {
namespace {

double best_seconds(const Program& program, Backend& backend) {
  Executor executor(make_plan(program, backend), backend);
  double best = HUGE_VAL;
  for (int round = 0; round < 6; ++round) best = std::min(best, executor.time_each().front());
  return best;
}

}  // namespace

Peaks measure_peaks(Backend& backend, Precision precision) {
  // A convolution with no padding and no stride to skip, which libraries tune best.
  constexpr int channels = 512;
  const Axis axis{32, 31, 2};
  const Convolution conv{backend.synchronous() ? 4 : 256, channels, channels, 1, {axis, axis}, 1,
                         precision == Precision::tf32};
  Program product;
  const auto noise = [&](Index count) {
    // Not zeros, on which a GPU draws less power and runs faster than it ever does in a job.
    std::vector<std::byte> bytes(count * size_of(activation_type(precision)));
    const Array values{bytes.data(), activation_type(precision)};
    for (Index i = 0; i < count; ++i) values.set(i, Random(1).uniform(i) - 0.5F);
    return product.constant(bytes, values.type);
  };
  const View input = noise(conv.window.input().area() * conv.batch * channels);
  const View output =
      product.transient(conv.window.output().area() * conv.batch * channels, input.type);
  product.instructions.push_back(
      {ConvForward{conv, false, input, noise(conv.taps() * channels), {}, output}});

  // In place and twice over, so that every page is real.
  constexpr std::size_t bytes = 256 << 20;
  Program sum;
  const View x = sum.persistent(bytes);
  const View y = sum.persistent(bytes);
  sum.instructions = {{Add{x, y, x}}, {Add{x, y, y}}};
  return {product.instructions[0].flops() / best_seconds(product, backend),
          3 * bytes / best_seconds(sum, backend)};
}

std::vector<OpProfile> profile_ops(const Program& program, Executor& executor, int rounds) {
  std::vector<std::vector<double>> samples(rounds);
  for (std::vector<double>& times : samples) times = executor.time_each();

  std::vector<OpProfile> profile;
  for (const Instruction& instruction : program.instructions) {
    const std::size_t i = profile.size();
    std::ranges::sort(samples, {}, [i](const auto& times) { return times[i]; });
    OpProfile op{instruction.label(), Instruction{instruction.op}.label(), instruction.flops(), 0,
                 samples[rounds / 2][i]};
    const Access access = instruction.access();
    for (const auto* views : {&access.reads, &access.writes}) {
      for (const View& view : *views) op.bytes += static_cast<double>(view.bytes);
    }
    profile.push_back(op);
  }
  return profile;
}

}  // namespace lockstep
