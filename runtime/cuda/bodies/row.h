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
    for (int c = first; c < classes; c += parts) own.largest = fmaxf(own.largest, row[c]);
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

  LOCKSTEP_PORTABLE void operator()(Index row) const {
    if (rows[row].label == padding_label) {
      scores[row] = {};
      return;
    }
    const SoftmaxPart* own = partial + row * parts;
    SoftmaxPart joined;
    Softmax& all = joined.softmax;
    for (int p = 0; p < parts; ++p) all.largest = fmaxf(all.largest, own[p].softmax.largest);
    for (int p = 0; p < parts; ++p) {
      all.sum += own[p].softmax.sum * expf(own[p].softmax.largest - all.largest);
      all.logit_sum += own[p].softmax.logit_sum;
      joined.place += own[p].place;
    }
    whole[row] = joined;
    const Target target{rows[row], classes, smoothing};
    scores[row] = {target.cross_entropy(logits + row * classes, all), joined.place};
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

  /// The elements of the pixel of `i` that lie within a distance of it.
  LOCKSTEP_PORTABLE Range around(Index i, Index before, Index after) const {
    const Index channel = i % channels;
    return {i - (before < channel ? before : channel),
            channel + after < channels ? i + after + 1 : i - channel + channels};
  }

  LOCKSTEP_PORTABLE float base(Index i) const {
    const Range window = around(i, rule.before(), rule.after());
    float squares = 0;
    for (Index j = window.begin; j < window.end; ++j) squares += x[j] * x[j];
    return scalar::response_base(rule, squares);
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
    const Range readers = around(i, rule.after(), rule.before());
    float sum = 0;
    for (Index j = readers.begin; j < readers.end; ++j) sum += terms[j];
    const float factor = scalar::response_factor(rule, base(i));
    out.set(i, scalar::response_gradient(rule, x[i], dy[i], factor, sum));
  }
};

}  // namespace lockstep::cuda
