#include <algorithm>
#include <cmath>
#include <numbers>

#include "tests/support/reference.h"

namespace lockstep::test {
namespace {

double sigmoid(double x) { return 1 / (1 + std::exp(-x)); }
double normal_cdf(double x) { return std::erfc(-x / std::numbers::sqrt2) / 2; }

double interpolated(const Activation& activation, double x) {
  if (std::isnan(x)) return x;
  const std::span knots(activation.knots, activation.knot_count);
  const auto next = std::ranges::upper_bound(knots, x, {}, &Activation::Knot::x);
  if (next == knots.begin()) return knots.front().y;
  if (next == knots.end()) return knots.back().y;
  return std::lerp(next[-1].y, next->y, (x - next[-1].x) / (next->x - next[-1].x));
}

double curve(const Activation& activation, double x) {
  switch (activation.kind) {
    case Activation::Kind::relu:
      return std::max(x, 0.0);
    case Activation::Kind::leaky_relu:
      return x > 0 ? x : x * activation.negative_slope;
    case Activation::Kind::sigmoid:
      return sigmoid(x);
    case Activation::Kind::tanh:
      return std::tanh(x);
    case Activation::Kind::gelu:
      return x * normal_cdf(x);
    case Activation::Kind::silu:
      return x * sigmoid(x);
    case Activation::Kind::identity:
      return x;
    case Activation::Kind::gaussian:
      return std::exp(-x * x);
    case Activation::Kind::softsign:
      return x / (1 + std::abs(x));
    case Activation::Kind::sin:
      return std::sin(x);
    case Activation::Kind::cos:
      return std::cos(x);
    case Activation::Kind::abs:
      return std::abs(x);
    case Activation::Kind::softplus:
      return x > 40 ? x : std::log1p(std::exp(x));
    case Activation::Kind::elu:
      return x > 0 ? x : activation.negative_slope * std::expm1(x);
    case Activation::Kind::piecewise:
      return interpolated(activation, x);
  }
  return NAN;
}

double activated(const Activation& activation, double x) {
  const double argument =
      std::clamp<double>(x * activation.steepness, -activation.limit, activation.limit);
  return activation.gain * curve(activation, argument) + activation.shift;
}

double slope(const Activation& activation, double kept) {
  switch (activation.plain() ? activation.kind : Activation::Kind::piecewise) {
    case Activation::Kind::relu:
      return kept > 0 ? 1 : 0;
    case Activation::Kind::leaky_relu:
      return kept > 0 ? 1 : activation.negative_slope;
    case Activation::Kind::sigmoid:
      return kept - kept * kept;
    case Activation::Kind::tanh:
      return (1 - kept) * (1 + kept);
    case Activation::Kind::elu:
      return kept > 0 ? 1 : activation.negative_slope * std::exp(kept);
    case Activation::Kind::abs:
      return kept == 0 ? 0 : std::copysign(1, kept);
    default:
      const double step = 1e-8 * std::max(1.0, std::abs(kept));
      return (activated(activation, kept + step) - activated(activation, kept - step)) / (2 * step);
  }
}

}  // namespace

void Reference::apply(const Activate& op) {
  std::ranges::transform(values(op.x), values(op.y).begin(),
                         [&](double x) { return activated(op.activation, x); });
}

void Reference::apply(const ActivateBackward& op) {
  std::ranges::transform(values(op.kept), values(op.dy), values(op.dx).begin(),
                         [&](double kept, double dy) { return dy * slope(op.activation, kept); });
}

}  // namespace lockstep::test
