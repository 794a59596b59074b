// The ops that reduce along each row of a matrix.
#include <algorithm>
#include <cmath>
#include <limits>

#include "runtime/bindings.h"
#include "runtime/cpu/kernels.h"
#include "runtime/cpu/threads.h"

// clang-format off
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "runtime/cpu/row_loops.cpp"
#include <hwy/foreach_target.h>
#include "runtime/cpu/vectors-inl.h"
// clang-format on

HWY_BEFORE_NAMESPACE();
namespace lockstep::cpu::HWY_NAMESPACE {
namespace {

HWY_INLINE Softmax softmax_of(const float* logits, Index classes) {
  Vector largest = hn::Set(floats, -std::numeric_limits<float>::infinity());
  Vector total = hn::Zero(floats);
  for_each_chunk({0, classes}, [&](auto chunk) HWY_ATTR {
    largest = pick(chunk.used(), hn::Max(largest, chunk.load(logits)), largest);
    total = total + chunk.load(logits);
  });
  largest = hn::MaxOfLanes(floats, largest);
  Vector sum = hn::Zero(floats);
  for_each_chunk({0, classes}, [&](auto chunk) HWY_ATTR {
    sum = pick(chunk.used(), sum + exponential(chunk.load(logits) - largest), sum);
  });
  return {hn::GetLane(largest), hn::ReduceSum(floats, sum), hn::ReduceSum(floats, total)};
}

void cross_entropy_loop(const SoftmaxCrossEntropy& op, const Addresses& at, Range rows) {
  const float weight = loss_weight(op, at)();
  const int classes = op.classes;
  for (Index row = rows.begin; row < rows.end; ++row) {
    const float* logits = at.of(op.logits) + row * classes;
    float* dlogits = op.dlogits ? at.of(op.dlogits) + row * classes : nullptr;
    const Target target{at.of<RowInfo>(op.rows)[row], classes, op.smoothing};
    const int label = target.row.label;
    Score& score = at.of<Score>(op.scores)[row];
    if (label == padding_label) {
      score = {};
      if (dlogits != nullptr) std::fill_n(dlogits, classes, 0.0F);
      continue;
    }

    const Softmax softmax = softmax_of(logits, classes);
    int place = 0;
    for (int i = 0; i < classes; ++i) place += outranks(logits[i], i, logits[label], label) ? 1 : 0;
    const auto guess =
        static_cast<int>(place == 0 ? label : std::max_element(logits, logits + classes) - logits);
    score.take({op.weight * target.cross_entropy(logits, softmax), place, label, guess},
               op.auxiliary);
    if (dlogits == nullptr) continue;
    for (int i = 0; i < classes; ++i) dlogits[i] = target.share_of(i);
    for_each_chunk({0, classes}, [&](auto chunk) HWY_ATTR {
      chunk.store(cross_entropy_gradient(chunk.load(logits), chunk.load(dlogits), softmax, weight),
                  dlogits);
    });
  }
}

template <class AnyChunk>
HWY_INLINE Vector window_sum(AnyChunk chunk, const float* first, int size) {
  Vector sum = hn::Zero(floats);
  for (int i = 0; i < size; ++i) sum = sum + chunk.load(first + i);
  return sum;
}

/// The scratch holds three rows of channels, with a window of zeros before and after each.
void response_loop(const ResponseNorm& op, const Addresses& at, Range pixels) {
  auto* scratch = at.scratch_floats();
  const ResponseRule rule = op.rule;
  const Index channels = op.channels;
  const Index stride = channels + Index{2} * rule.size;
  std::fill_n(scratch, 3 * stride, 0.0F);
  float* squares = scratch + rule.size;
  float* factors = squares + stride;
  float* terms = factors + stride;
  with_type(op.x.type, [&]<class T>(T /*type*/) HWY_ATTR {
    for (Index pixel = pixels.begin; pixel < pixels.end; ++pixel) {
      const T* x = at.of<T>(op.x) + pixel * channels;
      const T* dy = op.dy ? at.of<T>(op.dy) + pixel * channels : nullptr;
      T* out = at.of<T>(op.out) + pixel * channels;
      for_each_chunk({0, channels}, [&](auto chunk) HWY_ATTR {
        chunk.store(chunk.load(x) * chunk.load(x), squares);
      });
      for_each_chunk({0, channels}, [&](auto chunk) HWY_ATTR {
        const Vector base =
            response_base(rule, window_sum(chunk, squares - rule.before(), rule.size));
        const Vector factor = response_factor(rule, base);
        if (dy == nullptr) return chunk.store(chunk.load(x) * factor, out);
        chunk.store(factor, factors);
        chunk.store(chunk.load(dy) * chunk.load(x) * factor / base, terms);
      });
      for_each_chunk({0, dy != nullptr ? channels : 0}, [&](auto chunk) HWY_ATTR {
        chunk.store(response_gradient(rule, chunk.load(x), chunk.load(dy), chunk.load(factors),
                                      window_sum(chunk, terms - rule.after(), rule.size)),
                    out);
      });
    }
  });
}

/// Calls work(chunk, offset of the pixel, sum of `values` around it) over one sample.
template <class Work>
HWY_INLINE void over_squares(Extent extent, Index channels, int back, int ahead,
                             const float* values, const Work& work) {
  for (Index y = 0; y < extent.height; ++y) {
    const Range ys = ResponseRule::around(y, extent.height, back, ahead);
    for (Index x = 0; x < extent.width; ++x) {
      const Range xs = ResponseRule::around(x, extent.width, back, ahead);
      for_each_chunk({0, channels}, [&](auto chunk) HWY_ATTR {
        Vector sum = hn::Zero(floats);
        for (Index i = ys.begin; i < ys.end; ++i) {
          for (Index j = xs.begin; j < xs.end; ++j)
            sum = sum + chunk.load(values + (i * extent.width + j) * channels);
        }
        work(chunk, (y * extent.width + x) * channels, sum);
      });
    }
  }
}

/// The scratch holds three samples.
void response_within_loop(const ResponseNorm& op, const Addresses& at, Range samples) {
  const ResponseRule rule = op.rule;
  const Index size = rule.within.area() * op.channels;
  auto* squares = at.scratch_floats();
  float* factors = squares + size;
  float* terms = factors + size;
  with_type(op.x.type, [&]<class T>(T /*type*/) HWY_ATTR {
    for (Index sample = samples.begin; sample < samples.end; ++sample) {
      const T* x = at.of<T>(op.x) + sample * size;
      const T* dy = op.dy ? at.of<T>(op.dy) + sample * size : nullptr;
      T* out = at.of<T>(op.out) + sample * size;
      for_each_chunk({0, size}, [&](auto chunk) HWY_ATTR {
        chunk.store(chunk.load(x) * chunk.load(x), squares);
      });
      over_squares(rule.within, op.channels, rule.before(), rule.after(), squares,
                   [&](auto chunk, Index i, Vector sum) HWY_ATTR {
                     const Vector base = response_base(rule, sum);
                     const Vector factor = response_factor(rule, base);
                     if (dy == nullptr) return chunk.store(chunk.load(x + i) * factor, out + i);
                     chunk.store(factor, factors + i);
                     chunk.store(chunk.load(dy + i) * chunk.load(x + i) * factor / base, terms + i);
                   });
      if (dy == nullptr) continue;
      over_squares(rule.within, op.channels, rule.after(), rule.before(), terms,
                   [&](auto chunk, Index i, Vector sum) HWY_ATTR {
                     chunk.store(response_gradient(rule, chunk.load(x + i), chunk.load(dy + i),
                                                   chunk.load(factors + i), sum),
                                 out + i);
                   });
    }
  });
}

}  // namespace
}  // namespace lockstep::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace lockstep::cpu {

HWY_EXPORT(cross_entropy_loop);
HWY_EXPORT(response_loop);
HWY_EXPORT(response_within_loop);

Kernel prepare(const SoftmaxCrossEntropy& op) {
  return threaded(op, op.batch, op.classes, HWY_DYNAMIC_POINTER(cross_entropy_loop));
}

Kernel prepare(const OutputLoss& op) { return threaded_body<row_loss>(op, op.batch, op.classes); }

Kernel prepare(const ChannelSoftmax& op) {
  return threaded_body<pixel_softmax>(op, op.x.count() / op.channels, op.channels);
}

Kernel prepare(const JoinViews& op) {
  return threaded_body<view_mean>(op, op.batch, op.logits.count() / op.batch);
}

Kernel prepare(const ResponseNorm& op) {
  if (!op.rule.across()) {
    const Index size = op.rule.within.area() * op.channels;
    return threaded(op, op.x.count() / size, size, HWY_DYNAMIC_POINTER(response_within_loop),
                    3 * sizeof(float) * size);
  }
  return threaded(op, op.x.count() / op.channels, op.channels, HWY_DYNAMIC_POINTER(response_loop),
                  3 * sizeof(float) * (op.channels + Index{2} * op.rule.size));
}

}  // namespace lockstep::cpu
#endif
