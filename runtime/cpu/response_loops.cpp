// Local response normalisation. Each stage passes over a block of pixels before the next starts,
// because a vector that straddles two fresh stores is slow to load.
#include <algorithm>

#include "runtime/cpu/kernels.h"
#include "runtime/cpu/threads.h"

// clang-format off
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "runtime/cpu/response_loops.cpp"
#include <hwy/foreach_target.h>
#include "runtime/cpu/vectors-inl.h"
// clang-format on

HWY_BEFORE_NAMESPACE();
namespace lockstep::cpu::HWY_NAMESPACE {
namespace {

/// How a block lies in the scratch: a row of channels for each pixel, between zeros for the windows
/// to overhang. Windows within a channel need a whole sample.
struct ResponseBlock {
  explicit ResponseBlock(const ResponseNorm& op)
      : rule(op.rule),
        channels(op.channels),
        gap(rule.across() ? round_up<Index>(rule.size, lanes) : 0),
        pixels(rule.across() ? divide_up<Index>(1024, channels + gap) : rule.within.area()) {}

  Index at(Index pixel) const { return gap + pixel * (channels + gap); }
  Index size() const { return at(pixels); }

  /// Calls work(chunk, pixel, the sum of `values` over its window) for the first `count` pixels.
  template <class Work>
  HWY_INLINE void over_windows(const float* values, Index count, int back, int ahead,
                               const Work& work) const {
    const auto [height, width] = rule.within;
    for (Index pixel = 0; pixel < count; ++pixel) {
      Range ys{0, 1}, xs{at(pixel) - back, at(pixel) + ahead + 1};
      Index step = 1;
      if (!rule.across()) {
        ys = ResponseRule::around(pixel / width, height, back, ahead);
        xs = ResponseRule::around(pixel % width, width, back, ahead);
        step = channels;
      }
      for_each_chunk({0, channels}, [&](auto chunk) HWY_ATTR {
        Vector sum = hn::Zero(floats);
        for (Index y = ys.begin; y < ys.end; ++y) {
          const float* row = values + y * width * step;
          for (Index x = xs.begin; x < xs.end; ++x) sum = sum + chunk.load(row + x * step);
        }
        work(chunk, pixel, sum);
      });
    }
  }

  ResponseRule rule;
  Index channels, gap, pixels;
};

/// The scratch holds three blocks.
template <class T>
void respond(const ResponseBlock block, Index count, const T* x, const T* dy, T* out,
             float* scratch) {
  const ResponseRule rule = block.rule;
  float* squares = scratch;
  float* factors = squares + block.size();
  float* terms = factors + block.size();
  for (Index pixel = 0; pixel < count; ++pixel) {
    for_each_chunk({0, block.channels}, [=](auto chunk) HWY_ATTR {
      const Vector value = chunk.load(x + pixel * block.channels);
      chunk.store(value * value, squares + block.at(pixel));
    });
  }
  const auto scale = [=](auto chunk, Index pixel, Vector sum) HWY_ATTR {
    const Index i = pixel * block.channels;
    const Vector base = response_base(rule, sum);
    const Vector factor = response_factor(rule, base);
    if (dy == nullptr) return chunk.store(chunk.load(x + i) * factor, out + i);
    chunk.store(factor, factors + block.at(pixel));
    chunk.store(chunk.load(dy + i) * chunk.load(x + i) * factor / base, terms + block.at(pixel));
  };
  block.over_windows(squares, count, rule.before(), rule.after(), scale);
  if (dy == nullptr) return;
  const auto differentiate = [=](auto chunk, Index pixel, Vector sum) HWY_ATTR {
    const Index i = pixel * block.channels;
    const Vector factor = chunk.load(factors + block.at(pixel));
    chunk.store(response_gradient(rule, chunk.load(x + i), chunk.load(dy + i), factor, sum),
                out + i);
  };
  block.over_windows(terms, count, rule.after(), rule.before(), differentiate);
}

void response_loop(const ResponseNorm& op, const Addresses& at, Range blocks) {
  const ResponseBlock block(op);
  std::fill_n(at.scratch_floats(), 3 * block.size(), 0.0F);
  with_type(op.x.type, [&]<class T>(T /*type*/) HWY_ATTR {
    for (Index i = blocks.begin; i < blocks.end; ++i) {
      const Index start = i * block.pixels * block.channels;
      respond<T>(block, std::min(block.pixels, (op.x.count() - start) / block.channels),
                 at.of<T>(op.x) + start, op.dy ? at.of<T>(op.dy) + start : nullptr,
                 at.of<T>(op.out) + start, at.scratch_floats());
    }
  });
}

Kernel response_kernel(const ResponseNorm& op) {
  const ResponseBlock block(op);
  const Index values = block.pixels * block.channels;
  return threaded(op, divide_up(op.x.count(), values), values, response_loop,
                  3 * sizeof(float) * block.size());
}

}  // namespace
}  // namespace lockstep::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace lockstep::cpu {

HWY_EXPORT(response_kernel);

Kernel prepare(const ResponseNorm& op) { return HWY_DYNAMIC_DISPATCH(response_kernel)(op); }

}  // namespace lockstep::cpu
#endif
