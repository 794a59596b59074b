// The ops that reduce along the rows or the columns of a matrix.
#include <cmath>
#include <limits>

#include "runtime/cpu/kernels.h"
#include "runtime/cpu/threads.h"

// clang-format off
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "runtime/cpu/reduce_loops.cpp"
#include <hwy/foreach_target.h>
#include "runtime/cpu/vectors-inl.h"
// clang-format on

HWY_BEFORE_NAMESPACE();
namespace lockstep::cpu::HWY_NAMESPACE {
namespace {

/// Sums blocks of rows first, which stays in cache and keeps the rounding error small.
void sum_rows(const float* x, Range rows, Index stride, Index columns, float* sums) {
  constexpr Index block = 64;
  std::fill_n(sums, columns, 0.0F);
  for (Index first = rows.begin; first < rows.end; first += block) {
    const Index last = std::min(rows.end, first + block);
    for_each_chunk({0, columns}, [=](auto chunk) HWY_ATTR {
      Vector sum = hn::Zero(floats);
      for (Index row = first; row < last; ++row) sum = sum + chunk.load(x + row * stride);
      chunk.store(chunk.load(sums) + sum, sums);
    });
  }
}

struct Softmax {
  float largest;
  float sum;
};

HWY_INLINE Softmax softmax_of(const float* logits, Index classes) {
  Vector largest = hn::Set(floats, -std::numeric_limits<float>::infinity());
  for_each_chunk({0, classes}, [&](auto chunk) HWY_ATTR {
    largest = pick(chunk.used(), hn::Max(largest, chunk.load(logits)), largest);
  });
  largest = hn::MaxOfLanes(floats, largest);
  Vector sum = hn::Zero(floats);
  for_each_chunk({0, classes}, [&](auto chunk) HWY_ATTR {
    sum = pick(chunk.used(), sum + exponential(chunk.load(logits) - largest), sum);
  });
  return {hn::GetLane(largest), hn::ReduceSum(floats, sum)};
}

void cross_entropy_loop(const SoftmaxCrossEntropy& op, const Addresses& at, Range rows) {
  const float sample_weight = at.of<StepState>(op.state)->sample_weight;
  const int classes = op.classes;
  for (Index row = rows.begin; row < rows.end; ++row) {
    const float* logits = at.of(op.logits) + row * classes;
    float* dlogits = op.dlogits ? at.of(op.dlogits) + row * classes : nullptr;
    const int label = at.of<std::int32_t>(op.labels)[row];
    Score& score = at.of<Score>(op.scores)[row];
    if (label == padding_label) {
      score = {};
      if (dlogits != nullptr) std::fill_n(dlogits, classes, 0.0F);
      continue;
    }

    const Softmax softmax = softmax_of(logits, classes);
    int place = 0;
    for (int i = 0; i < classes; ++i) place += outranks(logits[i], i, logits[label], label) ? 1 : 0;
    score = {cross_entropy(logits[label], softmax.largest, softmax.sum), place};
    if (dlogits == nullptr) continue;
    for_each_chunk({0, classes}, [&](auto chunk) HWY_ATTR {
      const Vector label_lane = hn::Set(floats, static_cast<float>(label - chunk.offset));
      const Vector target =
          hn::IfThenElseZero(hn::Iota(floats, 0) == label_lane, hn::Set(floats, 1));
      chunk.store(cross_entropy_gradient(chunk.load(logits), target, softmax.largest, softmax.sum,
                                         sample_weight),
                  dlogits);
    });
  }
}

}  // namespace
}  // namespace lockstep::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace lockstep::cpu {

HWY_EXPORT(sum_rows);
HWY_EXPORT(cross_entropy_loop);

Kernel prepare(const ColumnSum& op) {
  const int parts = threads_for(op.x.floats());
  const Index columns = op.columns();
  const auto stride = round_up<Index>(columns, alignment / sizeof(float));
  return {parts * stride * sizeof(float), [=](const Addresses& at) -> Launch {
            auto* partial = reinterpret_cast<float*>(at.workspace);
            return [=] {
              run_parts(parts, [&](int part) {
                HWY_DYNAMIC_DISPATCH(sum_rows)(at.of(op.x), share_of(op.rows(), part, parts),
                                               columns, columns, partial + part * stride);
              });
              HWY_DYNAMIC_DISPATCH(sum_rows)(partial, {0, parts}, stride, columns, at.of(op.sums));
            };
          }};
}

Kernel prepare(const SoftmaxCrossEntropy& op) {
  return threaded(op, op.batch, op.classes, HWY_DYNAMIC_POINTER(cross_entropy_loop));
}

}  // namespace lockstep::cpu
#endif
