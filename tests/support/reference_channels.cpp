// The reference's ops over channels.
#include <cmath>

#include "tests/support/reference.h"

namespace lockstep::test {

double Reference::value_or(const View& view, Index i, double otherwise) {
  return view ? values(view)[i] : otherwise;
}

double Reference::gated(const View& mask, Index i, double value) {
  return !mask || (raw<std::uint8_t>(mask)[i / 8] & 1 << i % 8) != 0 ? value : 0;
}

Index Reference::real_values(const ChannelLayout& layout, const View& state) {
  return raw<StepState>(state)->rows * layout.area * layout.channels;
}

double Reference::values_summed(const ChannelLayout& layout, const View& state) {
  const StepState& step = *raw<StepState>(state);
  return std::max(1.0,
                  static_cast<double>((layout.synchronized ? step.rows_on_all_ranks : step.rows) *
                                      layout.area));
}

void Reference::apply(const ColumnSum& op) {
  const auto sums = zeroed(op.sums);
  for (Index i = 0; i < op.x.count(); ++i) sums[i % sums.size()] += values(op.x)[i];
}

void Reference::apply(const ChannelSums& op) {
  const Index channels = op.layout.channels;
  const auto sums = zeroed(op.sums);
  if (op.gated) zeroed(op.gated);
  for (Index i = 0; i < real_values(op.layout, op.state); ++i) {
    const double x = values(op.x)[i] - value_or(op.center, i % channels, 0);
    const double factor = gated(op.mask, i, value_or(op.dy, i, x) + value_or(op.more_dy, i, 0));
    if (op.gated) values(op.gated)[i] = factor;
    sums[i % channels] += factor;
    sums[channels + i % channels] += factor * x;
  }
  for (Index c = 0; c < channels; ++c) {
    if (op.dbias) values(op.dbias)[c] = sums[c];
    if (op.dweight) values(op.dweight)[c] = sums[channels + c] * value_or(op.gain, c, 1);
  }
}

void Reference::apply(const NormFactors& op) {
  const Index channels = op.layout.channels;
  const double count = values_summed(op.layout, op.state);
  const StepState& state = *raw<StepState>(op.state);
  for (Index c = 0; c < channels; ++c) {
    const double running_variance = values(op.running_variance)[c];
    const double mean = op.sums ? values(op.sums)[c] / count : values(op.running_mean)[c];
    const double variance =
        op.sums ? values(op.sums)[channels + c] / count - mean * mean : running_variance;
    values(op.center)[c] = mean;
    values(op.gain)[c] = std::pow(variance + op.epsilon, -0.5);
    values(op.scale)[c] = values(op.gain)[c] * value_or(op.weight, c, 1);
    if (!op.sums) continue;
    const double share = state.rows * static_cast<double>(state.sample_weight);
    values(op.mean_share)[c] = share * mean;
    values(op.variance_share)[c] =
        share * (count > 1 ? variance / (1 - 1 / count) : running_variance);
  }
}

void Reference::apply(const ChannelAffine& op) {
  const auto y = zeroed(op.y);
  if (op.mask) std::fill_n(raw<std::uint8_t>(op.mask), op.mask.bytes, 0);
  for (Index i = 0; i < real_values(op.layout, op.state); ++i) {
    const Index c = i % op.layout.channels;
    y[i] = (values(op.x)[i] - value_or(op.center, c, 0)) * values(op.scale)[c] +
           value_or(op.shift, c, 0) + value_or(op.residual, i, 0);
    if (op.mask && y[i] > 0) raw<std::uint8_t>(op.mask)[i / 8] |= 1 << i % 8;
    if (op.relu) y[i] = std::max(y[i], 0.0);
  }
}

void Reference::apply(const NormBackward& op) {
  const Index channels = op.layout.channels;
  const double count = values_summed(op.layout, op.state);
  const auto dx = zeroed(op.dx);
  for (Index i = 0; i < real_values(op.layout, op.state); ++i) {
    const Index c = i % channels;
    const double gain = values(op.gain)[c];
    const double normal = (values(op.x)[i] - values(op.center)[c]) * gain;
    dx[i] = values(op.scale)[c] / count *
            (count * gated(op.mask, i, values(op.dy)[i]) - values(op.sums)[c] -
             normal * gain * values(op.sums)[channels + c]);
  }
}

void Reference::apply(const FoldNorm& op) {
  const Index filters = op.scale.count();
  for (Index i = 0; i < op.weight.count(); ++i) {
    values(op.folded_weight)[i] =
        values(op.weight)[i] * values(op.scale)[i * filters / op.weight.count()];
  }
  for (Index c = 0; c < filters; ++c) {
    values(op.folded_bias)[c] =
        value_or(op.shift, c, 0) +
        values(op.scale)[c] * (value_or(op.bias, c, 0) - values(op.center)[c]);
  }
}

void Reference::apply(const ResponseNorm& op) {
  const auto [size, alpha, beta, k, within] = op.rule;
  const bool across = within.height == 0;
  const double cells = across ? size : size * size;
  const auto x = values(op.x);
  const auto out = zeroed(op.out);
  for (Index i = 0; i < op.x.count(); ++i) {
    std::vector<Index> window;
    const Index pixel = i / op.channels;
    for (Index a = -(size / 2); a < size - size / 2; ++a) {
      if (across && i + a >= 0 && (i + a) / op.channels == pixel) window.push_back(i + a);
      for (Index b = -(size / 2); !across && b < size - size / 2; ++b) {
        const Index row = pixel / within.width % within.height + a;
        const Index column = pixel % within.width + b;
        if (row < 0 || row >= within.height || column < 0 || column >= within.width) continue;
        window.push_back(i + (a * within.width + b) * op.channels);
      }
    }
    double base = k;
    for (const Index j : window) base += alpha * x[j] * x[j] / cells;
    out[i] += value_or(op.dy, i, x[i]) * std::pow(base, -beta);
    if (!op.dy) continue;
    for (const Index j : window) {
      out[j] -=
          values(op.dy)[i] * x[i] * beta * std::pow(base, -beta - 1) * 2 * alpha * x[j] / cells;
    }
  }
}

void Reference::apply(const Concat& op) {
  auto whole = values(op.whole).begin();
  for (Index pixel = 0; pixel < op.pixels; ++pixel) {
    for (const View& view : op.parts) {
      const Index channels = view.count() / op.pixels;
      for (double& part : values(view).subspan(pixel * channels, channels)) {
        (op.split ? part : *whole) = op.split ? *whole : part;
        ++whole;
      }
    }
  }
}

}  // namespace lockstep::test
