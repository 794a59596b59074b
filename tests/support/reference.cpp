#include "tests/support/reference.h"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <utility>

namespace lockstep::test {
namespace {

struct Tap {
  Index input;   ///< A pixel's number over the whole batch.
  Index output;  ///< Likewise.
  int cell;
  int cells_in_padded_picture;
};

/// Visits every pair of an output pixel and an input pixel under its window.
template <class Visit>
void for_each_tap(int batch, const Window& window, const Visit& visit) {
  const auto& [v, h] = window;
  for (Index out = 0; out < Index{batch} * v.output * h.output; ++out) {
    const Index sample = out / h.output / v.output;
    const Index top = out / h.output % v.output * v.stride - v.padding;
    const Index left = out % h.output * h.stride - h.padding;
    const Index cells = (std::min<Index>(top + v.kernel, v.input + v.padding) - top) *
                        (std::min<Index>(left + h.kernel, h.input + h.padding) - left);
    for (int cell = 0; cell < v.kernel * h.kernel; ++cell) {
      const Index y = top + Index{cell / h.kernel} * v.dilation;
      const Index x = left + Index{cell % h.kernel} * h.dilation;
      if (y < 0 || y >= v.input || x < 0 || x >= h.input) continue;
      visit(Tap{(sample * v.input + y) * h.input + x, out, cell, static_cast<int>(cells)});
    }
  }
}

/// Visits the places in x, weight and y of every product in a convolution.
template <class Visit>
void for_each_product(const Convolution& conv, const Visit& visit) {
  const Index depth = conv.in_channels / conv.groups;
  const Index cells = Index{conv.window.y.kernel} * conv.window.x.kernel;
  for_each_tap(conv.batch, conv.window, [&](const Tap& tap) {
    for (Index k = 0; k < conv.out_channels; ++k) {
      const Index group = k / (conv.out_channels / conv.groups);
      for (Index c = 0; c < depth; ++c) {
        visit(tap.input * conv.in_channels + group * depth + c, (k * cells + tap.cell) * depth + c,
              tap.output * conv.out_channels + k);
      }
    }
  });
}

std::vector<double> divisors_of(const Pooling& pool) {
  std::vector<double> divisors(pool.batch * pool.window.output().area());
  for_each_tap(pool.batch, pool.window, [&](const Tap& tap) {
    double& divisor = divisors[tap.output];
    divisor = pool.count_padding ? tap.cells_in_padded_picture : divisor + 1;
  });
  return divisors;
}

void finish(std::span<double> y, std::span<const double> bias, bool relu) {
  for (std::size_t i = 0; i < y.size(); ++i) {
    if (!bias.empty()) y[i] += bias[i % bias.size()];
    if (relu) y[i] = std::max(y[i], 0.0);
  }
}

}  // namespace

Reference::Reference(Program program) : program_(std::move(program)) {
  for (const Buffer& buffer : program_.buffers) {
    bytes_.emplace_back(buffer.initial).resize(buffer.bytes);
    doubles_.emplace_back(buffer.bytes / 2);
  }
  for (const Instruction& instruction : program_.instructions) {
    for (const View& view : instruction.access().reads) widen(view);
  }
}

void Reference::widen(const View& view) {
  if (view.type == DataType::uint8 || view.type == DataType::float64) return;
  const Array stored{raw<std::byte>(view), view.type};
  for (Index i = 0; i < view.count(); ++i) values(view)[i] = stored[i];
}

void Reference::write(const View& view, const void* from) {
  std::memcpy(raw<std::byte>(view), from, view.bytes);
  widen(view);
}

void Reference::run() {
  for (const Instruction& instruction : program_.instructions) {
    std::visit([this](const auto& op) { this->apply(op); }, instruction.op);
  }
}

std::span<double> Reference::zeroed(const View& view) {
  std::ranges::fill(values(view), 0);
  return values(view);
}

void Reference::apply(const Normalize& op) {
  const Index area = op.shape.extent.area();
  const Index channels = op.shape.channels;
  for (Index i = 0; i < op.y.count(); ++i) {
    const Index c = i / area % channels;
    const double pixel =
        op.pixels.type == DataType::uint8 ? raw<std::uint8_t>(op.pixels)[i] : values(op.pixels)[i];
    Index place = c;
    if (op.rows) {
      const Placement& at = raw<RowInfo>(op.rows)[i / area / channels].placement;
      const auto [height, width] = op.mean_extent;
      const Index y =
          std::lround(at.top * static_cast<double>(height)) + i % area / op.shape.extent.width;
      const Index edge = std::lround(at.left * static_cast<double>(width));
      const Index x =
          at.width > 0 ? edge + i % op.shape.extent.width : edge - 1 - i % op.shape.extent.width;
      place = (c * height + std::clamp<Index>(y, 0, height - 1)) * width +
              std::clamp<Index>(x, 0, width - 1);
    }
    values(op.y)[(i / area / channels * area + i % area) * channels + c] =
        (pixel - values(op.mean)[place]) / values(op.deviation)[c];
  }
}

void Reference::apply(const ConvForward& op) {
  const auto x = values(op.x);
  const auto weight = values(op.weight);
  const auto y = zeroed(op.y);
  for_each_product(op.conv, [&](Index i, Index w, Index o) { y[o] += x[i] * weight[w]; });
  for (Index i = 0; i < op.residual.count(); ++i) y[i] += values(op.residual)[i];
  finish(y, op.bias ? values(op.bias) : std::span<double>(), op.relu);
}

void Reference::apply(const ConvBackwardData& op) {
  const auto dy = values(op.dy);
  const auto weight = values(op.weight);
  const auto dx = zeroed(op.dx);
  for_each_product(op.conv, [&](Index i, Index w, Index o) { dx[i] += dy[o] * weight[w]; });
}

void Reference::apply(const ConvBackwardWeights& op) {
  const auto x = values(op.x);
  const auto dy = values(op.dy);
  const auto dweight = zeroed(op.dweight);
  for_each_product(op.conv, [&](Index i, Index w, Index o) { dweight[w] += x[i] * dy[o]; });
}

void Reference::apply(const PooledConvWeights& op) {
  const Index channels = op.pool.channels;
  std::vector<double> dy(op.pool.batch * op.pool.window.input().area() * channels);
  for_each_tap(op.pool.batch, op.pool.window, [&](const Tap& tap) {
    for (Index c = 0; c < channels; ++c) {
      const Index out = tap.output * channels + c;
      if (std::cmp_equal(raw<WindowCell>(op.cells)[out], tap.cell))
        dy[tap.input * channels + c] += values(op.dy)[out];
    }
  });
  const auto x = values(op.x);
  const auto dweight = zeroed(op.dweight);
  for_each_product(op.conv, [&](Index i, Index w, Index o) { dweight[w] += x[i] * dy[o]; });
}

void Reference::apply(const MatMul& op) {
  const auto a = values(op.a);
  const auto b = values(op.b);
  const auto c = zeroed(op.c);
  for (Index i = 0; i < op.m; ++i) {
    for (Index j = 0; j < op.n; ++j) {
      for (Index l = 0; l < op.k; ++l) {
        c[i * op.n + j] += a[op.transpose_a ? l * op.m + i : i * op.k + l] *
                           b[op.transpose_b ? j * op.k + l : l * op.n + j];
      }
    }
  }
  finish(c, op.bias ? values(op.bias) : std::span<double>(), op.relu);
}

void Reference::apply(const Cast& op) { std::ranges::copy(values(op.x), values(op.y).begin()); }

void Reference::apply(const Pad& op) {
  const auto y = zeroed(op.y);
  const Index from = op.x.count() / op.rows;
  const Index to = op.y.count() / op.rows;
  for (Index row = 0; row < op.rows; ++row) {
    std::copy_n(&values(op.x)[row * from], std::min(from, to), &y[row * to]);
  }
}

void Reference::apply(const ConvMoments& op) {
  apply(op.conv);
  apply(op.sums);
}

void Reference::apply(const PoolForward& op) {
  const Index channels = op.pool.channels;
  const bool max = op.pool.kind == Pooling::Kind::max;
  const std::vector<double> divisors = divisors_of(op.pool);
  const auto y = values(op.y);
  std::ranges::fill(y, max ? -HUGE_VAL : 0);
  for_each_tap(op.pool.batch, op.pool.window, [&](const Tap& tap) {
    for (Index c = 0; c < channels; ++c) {
      const double x = values(op.x)[tap.input * channels + c];
      const Index out = tap.output * channels + c;
      if (!max) {
        y[out] += x / divisors[tap.output];
      } else if (x > y[out] || std::isnan(x)) {
        y[out] = x;
        if (op.cells) raw<WindowCell>(op.cells)[out] = tap.cell;
      }
    }
  });
}

void Reference::apply(const PoolBackward& op) {
  const Index channels = op.pool.channels;
  const std::vector<double> divisors = divisors_of(op.pool);
  const auto dx = zeroed(op.dx);
  for_each_tap(op.pool.batch, op.pool.window, [&](const Tap& tap) {
    for (Index c = 0; c < channels; ++c) {
      const Index out = tap.output * channels + c;
      if (op.pool.kind == Pooling::Kind::average) {
        dx[tap.input * channels + c] += values(op.dy)[out] / divisors[tap.output];
      } else if (std::cmp_equal(raw<WindowCell>(op.cells)[out], tap.cell)) {
        dx[tap.input * channels + c] += values(op.dy)[out];
      }
    }
  });
}

void Reference::apply(const Unfold& op) {
  const auto batch = static_cast<int>(op.picture.count() / op.channels / op.window.input().area());
  const auto result = zeroed(op.result());
  for_each_tap(batch, op.window, [&](const Tap& tap) {
    for (Index c = 0; c < std::min(op.channels, op.kept); ++c) {
      const Index in = tap.input * op.channels + c;
      const Index out = (tap.output * op.window.kernel().area() + tap.cell) * op.kept + c;
      result[op.backward ? in : out] += op.backward ? values(op.taps)[out] : values(op.picture)[in];
    }
  });
}

void Reference::apply(const Dropout& op) {
  const Index size = op.x.count() / op.batch;
  for (Index i = 0; i < op.x.count(); ++i) {
    const float draw = op.rule.stream(*raw<StepState>(op.state), i / size).uniform(i % size);
    const double p = op.rule.probability;
    values(op.y)[i] = draw < p ? 0 : values(op.x)[i] / (1 - p);
  }
}

void Reference::apply(const Add& op) {
  std::ranges::transform(values(op.a), values(op.b), values(op.sum).begin(), std::plus());
  finish(values(op.sum), {}, op.relu);
}

}  // namespace lockstep::test
