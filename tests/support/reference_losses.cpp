#include <algorithm>
#include <cmath>
#include <numeric>

#include "tests/support/reference.h"

namespace lockstep::test {
namespace {

double log_sum_exp(std::span<const double> logits) {
  const double largest = std::ranges::max(logits);
  double sum = 0;
  for (const double logit : logits) sum += std::exp(logit - largest);
  return largest + std::log(sum);
}

}  // namespace

void Reference::score_rows(const LossOperands& op, const RowRule& rule, double threshold) {
  if (!op.auxiliary) zeroed(op.scores);
  if (op.dlogits) zeroed(op.dlogits);
  for (Index row = 0; row < op.batch; ++row) {
    const RowInfo& info = raw<RowInfo>(op.rows)[row];
    Score& score = raw<Score>(op.scores)[row];
    if (!op.auxiliary) score = {};
    if (info.label == padding_label) continue;
    const auto logits = values(op.logits).subspan(row * op.classes, op.classes);
    std::vector<double> target(op.classes, static_cast<double>(op.smoothing) / op.classes);
    if (op.targets) {
      std::copy_n(&values(op.targets)[row * op.classes], op.classes, target.begin());
    } else {
      target[info.label] += (1.0 - op.smoothing) * (1 - info.mixed_share);
      target[info.mixed_label] += (1.0 - op.smoothing) * info.mixed_share;
    }
    std::vector<double> gradient(op.classes);
    loss(op.scores, row) += op.weight * rule(logits, target, gradient);
    for (int c = 0; op.dlogits && c < op.classes; ++c) {
      values(op.dlogits)[row * op.classes + c] =
          op.weight * gradient[c] * raw<StepState>(op.state)->sample_weight *
          (op.solver ? raw<SolverState>(op.solver)->loss_scale : 1);
    }
    if (op.auxiliary) continue;

    // A lone output is the second class's lead over the first.
    std::vector<double> ranked(logits.begin(), logits.end());
    if (op.classes == 1 && op.targets) ranked.insert(ranked.begin(), threshold);
    std::vector<int> order(ranked.size());
    std::ranges::iota(order, 0);
    std::ranges::stable_sort(order, std::greater(), [&](int c) { return ranked[c]; });
    score = {0, static_cast<int>(std::ranges::find(order, info.label) - order.begin()), info.label,
             order[0]};
  }
}

void Reference::apply(const SoftmaxCrossEntropy& op) {
  score_rows(op, [](auto logits, auto target, auto gradient) {
    const double divisor = log_sum_exp(logits);
    double sum = 0;
    for (std::size_t c = 0; c < logits.size(); ++c) {
      sum += target[c] * (divisor - logits[c]);
      gradient[c] = std::exp(logits[c] - divisor) - target[c];
    }
    return sum;
  });
}

void Reference::apply(const OutputLoss& op) {
  const auto rule = [&](auto logits, auto target, auto gradient) {
    double sum = 0;
    for (std::size_t c = 0; c < logits.size(); ++c) {
      const double divisor = log_sum_exp(std::vector{0.0, logits[c]});
      sum += op.loss == Loss::mse ? std::pow(logits[c] - target[c], 2)
                                  : target[c] * (divisor - logits[c]) + (1 - target[c]) * divisor;
      gradient[c] = (op.loss == Loss::mse ? 2 * (logits[c] - target[c])
                                          : std::exp(logits[c] - divisor) - target[c]) /
                    op.classes;
    }
    return sum / op.classes;
  };
  score_rows(op, rule, op.loss == Loss::mse ? 0.5 : 0);
}

void Reference::apply(const JoinViews& op) {
  const auto joined = zeroed(op.joined);
  const Index classes = op.joined.count() / op.batch;
  for (Index i = 0; i < op.logits.count(); ++i) {
    const auto row = values(op.logits).subspan(i - i % classes, classes);
    joined[i % joined.size()] += std::exp(row[i % classes] - log_sum_exp(row));
  }
  const double share =
      static_cast<double>(op.joined.count()) / static_cast<double>(op.logits.count());
  for (double& value : joined) value = std::log(value * share);
}

void Reference::apply(const ChannelSoftmax& op) {
  const auto out = zeroed(op.out);
  for (Index first = 0; first < op.x.count(); first += op.channels) {
    const auto x = values(op.x).subspan(first, op.channels);
    const double divisor = log_sum_exp(x);
    for (Index i = 0; i < op.channels; ++i) {
      const double y = std::exp(x[i] - divisor);
      if (!op.dy) out[first + i] = y;
      for (Index j = 0; op.dy && j < op.channels; ++j) {
        out[first + j] +=
            values(op.dy)[first + i] * y * ((i == j ? 1 : 0) - std::exp(x[j] - divisor));
      }
    }
  }
}

}  // namespace lockstep::test
