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

}  // namespace
}  // namespace lockstep::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace lockstep::cpu {

HWY_EXPORT(cross_entropy_loop);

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

}  // namespace lockstep::cpu
#endif
