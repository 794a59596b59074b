#pragma once

#include <cfloat>
#include <cstdint>

#include "runtime/math/scalar.h"
#include "runtime/math/window.h"

// What one GPU thread does with one item. No body shares memory with another thread or uses an
// atomic, so results repeat exactly and the tests can run the same code on the host.
namespace lockstep::cuda {

template <class Pixel>
struct NormalizeBody {
  Index channels, area;
  const Pixel* pixels;
  const float *mean, *deviation;
  float* y;

  LOCKSTEP_PORTABLE void operator()(Index i) const {
    const Index channel = i % channels;
    const Index position = i / channels % area;
    const Index sample = i / channels / area;
    const Pixel pixel = pixels[(sample * channels + channel) * area + position];
    y[i] = normalized(static_cast<float>(pixel), mean[channel], deviation[channel]);
  }
};

/// Finishes a convolution in place.
struct EpilogueBody {
  Index channels;
  bool relu;
  const float* bias;
  float* y;

  LOCKSTEP_PORTABLE void operator()(Index i) const {
    const float sum = bias != nullptr ? y[i] + bias[i % channels] : y[i];
    y[i] = relu ? scalar::activate(Activation{}, sum) : sum;
  }
};

struct ActivateBody {
  Activation activation;
  const float* x;
  float* y;

  LOCKSTEP_PORTABLE void operator()(Index i) const { y[i] = scalar::activate(activation, x[i]); }
};

struct ActivateBackwardBody {
  Activation activation;
  const float *kept, *dy;
  float* dx;

  LOCKSTEP_PORTABLE void operator()(Index i) const {
    dx[i] = scalar::activation_gradient(activation, kept[i], dy[i]);
  }
};

struct DropoutBody {
  DropoutRule rule;
  Index sample_size;
  const StepState* state;
  const float* x;
  float* y;

  LOCKSTEP_PORTABLE void operator()(Index i) const {
    const auto element = static_cast<std::uint32_t>(i % sample_size);
    y[i] = x[i] * rule.factor(rule.stream(*state, i / sample_size), element);
  }
};

struct AddBody {
  const float *a, *b;
  float* sum;

  LOCKSTEP_PORTABLE void operator()(Index i) const { sum[i] = a[i] + b[i]; }
};

struct SgdBody {
  SgdRule rule;
  const StepState* state;
  const float* gradient;
  float *velocity, *weight;

  LOCKSTEP_PORTABLE void operator()(Index i) const {
    float new_velocity = velocity[i];
    float new_weight = weight[i];
    scalar::sgd_step(rule, state->learning_rate, gradient[i], new_velocity, new_weight);
    velocity[i] = new_velocity;
    weight[i] = new_weight;
  }
};

/// Folds a matrix of `size` floats onto its first `folded`, a whole number of rows. Neighbouring
/// threads read neighbouring floats.
struct FoldBody {
  Index size, folded;
  const float* x;
  float* sums;

  LOCKSTEP_PORTABLE void operator()(Index i) const {
    float sum = 0;
    for (Index from = i; from < size; from += folded) sum += x[from];
    sums[i] = sum;
  }
};

/// An element of an NHWC array.
struct Site {
  Index sample, y, x, channel;

  LOCKSTEP_PORTABLE Site(Index i, Extent extent, Index channels)
      : sample(i / channels / extent.area()),
        y(i / channels / extent.width % extent.height),
        x(i / channels % extent.width),
        channel(i % channels) {}
};

struct PoolBody {
  Pooling pool;
  const float* x;
  float* y;
  WindowCell* cells;

  LOCKSTEP_PORTABLE void operator()(Index i) const {
    const Site out(i, pool.window.output(), pool.channels);
    const Range ys = pool.window.y.inputs_of(out.y);
    const Range xs = pool.window.x.inputs_of(out.x);
    float sum = 0;
    float largest = -INFINITY;
    int winner = pool.cell(out.y, out.x, ys.begin, xs.begin);
    for (Index in_y = ys.begin; in_y < ys.end; ++in_y) {
      for (Index in_x = xs.begin; in_x < xs.end; ++in_x) {
        const float value = x[pool.input_at(out.sample, in_y, in_x) + out.channel];
        sum += value;
        if (value > largest || std::isnan(value)) {
          largest = value;
          winner = pool.cell(out.y, out.x, in_y, in_x);
        }
      }
    }
    y[i] = pool.kind == Pooling::Kind::max ? largest : sum * pool.share(out.y, out.x);
    if (cells != nullptr) cells[i] = static_cast<WindowCell>(winner);
  }
};

struct PoolBackwardBody {
  Pooling pool;
  const float* dy;
  const WindowCell* cells;
  float* dx;

  LOCKSTEP_PORTABLE void operator()(Index i) const {
    const Site in(i, pool.window.input(), pool.channels);
    const Range ys = pool.window.y.outputs_of(in.y);
    const Range xs = pool.window.x.outputs_of(in.x);
    float sum = 0;
    for (Index out_y = ys.begin; out_y < ys.end; ++out_y) {
      for (Index out_x = xs.begin; out_x < xs.end; ++out_x) {
        const Index out = pool.output_at(in.sample, out_y, out_x) + in.channel;
        if (pool.kind == Pooling::Kind::average) {
          sum += dy[out] * pool.share(out_y, out_x);
        } else if (cells[out] == pool.cell(out_y, out_x, in.y, in.x)) {
          sum += dy[out];
        }
      }
    }
    dx[i] = sum;
  }
};

/// The softmax of some of a row's classes, or of all of them.
struct SoftmaxPart {
  float largest = -FLT_MAX;
  float sum = 0;
  int place = 0;
};

/// The loss takes three passes: `parts` threads share each row, one thread joins their results,
/// and a thread per logit writes the gradient.
struct CrossEntropyRows {
  int classes, parts;
  const float* logits;
  const std::int32_t* labels;
  SoftmaxPart *partial, *whole;
};

struct SoftmaxPartBody : CrossEntropyRows {
  LOCKSTEP_PORTABLE void operator()(Index i) const {
    const int label = labels[i / parts];
    if (label == padding_label) return;
    const float* row = logits + i / parts * classes;
    const auto first = static_cast<int>(i % parts);
    SoftmaxPart part;
    for (int c = first; c < classes; c += parts) part.largest = fmaxf(part.largest, row[c]);
    for (int c = first; c < classes; c += parts) {
      part.sum += expf(row[c] - part.largest);
      part.place += outranks(row[c], c, row[label], label) ? 1 : 0;
    }
    partial[i] = part;
  }
};

struct ScoreBody : CrossEntropyRows {
  Score* scores;

  LOCKSTEP_PORTABLE void operator()(Index row) const {
    const int label = labels[row];
    if (label == padding_label) {
      scores[row] = {};
      return;
    }
    const SoftmaxPart* own = partial + row * parts;
    SoftmaxPart all;
    for (int p = 0; p < parts; ++p) all.largest = fmaxf(all.largest, own[p].largest);
    for (int p = 0; p < parts; ++p) {
      all.sum += own[p].sum * expf(own[p].largest - all.largest);
      all.place += own[p].place;
    }
    whole[row] = all;
    scores[row] = {cross_entropy(logits[row * classes + label], all.largest, all.sum), all.place};
  }
};

struct LogitGradientBody : CrossEntropyRows {
  const StepState* state;
  float* dlogits;

  LOCKSTEP_PORTABLE void operator()(Index i) const {
    const Index row = i / classes;
    const float target = labels[row] == i % classes ? 1.0F : 0.0F;
    dlogits[i] = labels[row] == padding_label
                     ? 0.0F
                     : scalar::cross_entropy_gradient(logits[i], target, whole[row].largest,
                                                      whole[row].sum, state->sample_weight);
  }
};

}  // namespace lockstep::cuda
