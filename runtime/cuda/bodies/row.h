#pragma once

#include <cfloat>

#include "runtime/bindings.h"
#include "runtime/math/scalar.h"

// The bodies that reduce along each row of a matrix.
namespace lockstep::cuda {

/// The softmax of some of a row's classes, or of all of them.
struct SoftmaxPart {
  Softmax softmax{-FLT_MAX, 0, 0};
  int place = 0;
  int guess = 0;
};

/// The loss takes three passes: `parts` threads share each row, one thread joins their results,
/// and a thread per logit writes the gradient.
struct CrossEntropyRows {
  int classes, parts;
  float smoothing;
  const float* logits;
  const RowInfo* rows;
  SoftmaxPart *partial, *whole;
};

struct SoftmaxPartBody : CrossEntropyRows {
  LOCKSTEP_PORTABLE void operator()(Index i) const {
    const int label = rows[i / parts].label;
    if (label == padding_label) return;
    const float* row = logits + i / parts * classes;
    const auto first = static_cast<int>(i % parts);
    SoftmaxPart part;
    Softmax& own = part.softmax;
    for (int c = first; c < classes; c += parts) {
      if (row[c] > own.largest) part.guess = c;
      own.largest = fmaxf(own.largest, row[c]);
    }
    for (int c = first; c < classes; c += parts) {
      own.sum += expf(row[c] - own.largest);
      own.logit_sum += row[c];
      part.place += outranks(row[c], c, row[label], label) ? 1 : 0;
    }
    partial[i] = part;
  }
};

struct ScoreBody : CrossEntropyRows {
  Score* scores;
  float weight;
  bool auxiliary;

  LOCKSTEP_PORTABLE void operator()(Index row) const {
    if (rows[row].label == padding_label) {
      scores[row] = {};
      return;
    }
    const SoftmaxPart* own = partial + row * parts;
    SoftmaxPart joined;
    Softmax& all = joined.softmax;
    for (int p = 0; p < parts; ++p) {
      const float largest = own[p].softmax.largest;
      if (largest > all.largest || (largest == all.largest && own[p].guess < joined.guess))
        joined.guess = own[p].guess;
      all.largest = fmaxf(all.largest, largest);
    }
    for (int p = 0; p < parts; ++p) {
      all.sum += own[p].softmax.sum * expf(own[p].softmax.largest - all.largest);
      all.logit_sum += own[p].softmax.logit_sum;
      joined.place += own[p].place;
    }
    whole[row] = joined;
    const Target target{rows[row], classes, smoothing};
    scores[row].take({weight * target.cross_entropy(logits + row * classes, all), joined.place,
                      target.row.label, joined.guess},
                     auxiliary);
  }
};

struct LogitGradientBody : CrossEntropyRows {
  LossWeight weight;
  float* dlogits;

  LOCKSTEP_PORTABLE void operator()(Index i) const {
    const Index row = i / classes;
    const float share =
        Target{rows[row], classes, smoothing}.share_of(static_cast<int>(i % classes));
    dlogits[i] =
        rows[row].label == padding_label
            ? 0.0F
            : scalar::cross_entropy_gradient(logits[i], share, whole[row].softmax, weight());
  }
};

/// What both stages of a ResponseNorm need. Only backward has a second one.
struct Response {
  ResponseRule rule;
  Index channels;
  Array x, dy;
  float* terms;
  Array out;

  /// Adds up term(j) over the elements from `back` before element `i` to `ahead` after it.
  template <class Term>
  LOCKSTEP_PORTABLE float sum_around(Index i, int back, int ahead, const Term& term) const {
    const Index width = rule.across() ? channels : rule.within.width;
    const Index height = rule.across() ? 1 : rule.within.height;
    const Index step = rule.across() ? 1 : channels;
    const Index column = i / step % width;
    const Index row = i / step / width % height;
    const Range rows = ResponseRule::around(row, height, back, ahead);
    const Range columns = ResponseRule::around(column, width, back, ahead);
    float sum = 0;
    for (Index r = rows.begin; r < rows.end; ++r) {
      for (Index c = columns.begin; c < columns.end; ++c)
        sum += term(i + ((r - row) * width + c - column) * step);
    }
    return sum;
  }

  LOCKSTEP_PORTABLE float base(Index i) const {
    const auto square = [this](Index j) { return x[j] * x[j]; };
    return scalar::response_base(rule, sum_around(i, rule.before(), rule.after(), square));
  }
};

struct ResponseBody : Response {
  LOCKSTEP_PORTABLE void operator()(Index i) const {
    const float own_base = base(i);
    const float y = x[i] * scalar::response_factor(rule, own_base);
    if (dy) {
      terms[i] = dy[i] * y / own_base;
    } else {
      out.set(i, y);
    }
  }
};

struct ResponseGradientBody : Response {
  LOCKSTEP_PORTABLE void operator()(Index i) const {
    const float sum =
        sum_around(i, rule.after(), rule.before(), [this](Index j) { return terms[j]; });
    const float factor = scalar::response_factor(rule, base(i));
    out.set(i, scalar::response_gradient(rule, x[i], dy[i], factor, sum));
  }
};

}  // namespace lockstep::cuda
