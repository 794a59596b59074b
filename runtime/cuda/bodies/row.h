#pragma once

#include <cfloat>

#include "runtime/bindings.h"
#include "runtime/cuda/bodies/access.h"
#include "runtime/cuda/grid.h"
#include "runtime/math/scalar.h"

// The bodies that reduce along each row of a matrix.
namespace lockstep::cuda {

/// The softmax of some of a row's classes, or of all of them.
struct SoftmaxPart {
  Softmax softmax;
  int place, guess;

  /// Not the default, which shared memory must not have.
  LOCKSTEP_PORTABLE static SoftmaxPart empty() { return {{-FLT_MAX, 0, 0}, 0, 0}; }
};

/// A warp shares each row. Its threads each take some of the classes, and then each join what all
/// have found.
struct CrossEntropyBody {
  static constexpr int parts = 32;
  static constexpr int rows_per_block = Grid::threads / parts;
  using Shared = Several<SoftmaxPart, Grid::threads>;

  int batch, classes;
  float smoothing;
  bool auxiliary;
  LossWeight weight;
  const float* logits;
  const RowInfo* rows;
  Score* scores;
  float* dlogits;

  LOCKSTEP_PORTABLE void gather(Index block, int thread, Shared& shared) const {
    const Index row = block * rows_per_block + thread / parts;
    if (row >= batch || rows[row].label == padding_label) return;
    const int label = rows[row].label;
    const float* values = logits + row * classes;
    SoftmaxPart part = SoftmaxPart::empty();
    Softmax& own = part.softmax;
    for (int c = thread % parts; c < classes; c += parts) {
      if (values[c] > own.largest) part.guess = c;
      own.largest = fmaxf(own.largest, values[c]);
    }
    for (int c = thread % parts; c < classes; c += parts) {
      own.sum += expf(values[c] - own.largest);
      own.logit_sum += values[c];
      part.place += outranks(values[c], c, values[label], label) ? 1 : 0;
    }
    shared[thread] = part;
  }

  LOCKSTEP_PORTABLE SoftmaxPart join(const SoftmaxPart* own) const {
    const int used = classes < parts ? classes : parts;
    SoftmaxPart joined = SoftmaxPart::empty();
    Softmax& all = joined.softmax;
    for (int p = 0; p < used; ++p) {
      const float largest = own[p].softmax.largest;
      if (largest > all.largest || (largest == all.largest && own[p].guess < joined.guess))
        joined.guess = own[p].guess;
      all.largest = fmaxf(all.largest, largest);
    }
    for (int p = 0; p < used; ++p) {
      all.sum += own[p].softmax.sum * expf(own[p].softmax.largest - all.largest);
      all.logit_sum += own[p].softmax.logit_sum;
      joined.place += own[p].place;
    }
    return joined;
  }

  LOCKSTEP_PORTABLE void finish(Index block, int thread, const Shared& shared) const {
    const Index row = block * rows_per_block + thread / parts;
    if (row >= batch) return;
    const int part = thread % parts;
    const Index first = row * classes;
    const Target target{rows[row], classes, smoothing};
    if (target.row.label == padding_label) {
      if (part == 0) scores[row] = {};
      for (int c = part; dlogits != nullptr && c < classes; c += parts) dlogits[first + c] = 0;
      return;
    }
    const SoftmaxPart whole = join(&shared[thread - part]);
    if (part == 0) {
      scores[row].take({weight.weight * target.cross_entropy(logits + first, whole.softmax),
                        whole.place, target.row.label, whole.guess},
                       auxiliary);
    }
    if (dlogits == nullptr) return;
    const float factor = weight();
    for (int c = part; c < classes; c += parts) {
      dlogits[first + c] = scalar::cross_entropy_gradient(logits[first + c], target.share_of(c),
                                                          whole.softmax, factor);
    }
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
