#include "data/draws.h"

#include <algorithm>
#include <cmath>

namespace lockstep {

/// The logarithm of a draw from Gamma(shape), by Marsaglia and Tsang's method. A small shape gives
/// draws that would underflow.
double Draws::log_gamma(double shape) {
  const double d = shape + 1 - 1.0 / 3;
  while (true) {
    const double x = stream_.child(0).normal(counter_++);
    const double v = std::pow(1 + x / std::sqrt(9 * d), 3);
    if (v > 0 && std::log(1 - uniform()) < x * x / 2 + d - d * v + d * std::log(v)) {
      return std::log(d * v) + std::log(1 - uniform()) / shape;
    }
  }
}

double Draws::beta(double alpha) {
  const double first = log_gamma(alpha);
  return 1 / (1 + std::exp(log_gamma(alpha) - first));
}

std::optional<Box> Draws::box(const RandomBox& rule, Extent picture) {
  for (int attempt = 0; attempt < 10; ++attempt) {
    const double area = static_cast<double>(picture.area()) * uniform(rule.scale[0], rule.scale[1]);
    const double ratio = std::exp(uniform(std::log(rule.ratio[0]), std::log(rule.ratio[1])));
    const Index width = std::llrint(std::sqrt(area * ratio));
    const Index height = std::llrint(std::sqrt(area / ratio));
    if (width < 1 || height < 1 || width > picture.width || height > picture.height) continue;
    const Index top = up_to(picture.height - height);
    const Index left = up_to(picture.width - width);
    return Box{{top, top + height}, {left, left + width}};
  }
  return std::nullopt;
}

Box Draws::crop_box(const RandomBox& rule, Extent picture) {
  if (const std::optional<Box> found = box(rule, picture)) return *found;
  const auto central = [](Index size, double allowed) {
    const Index kept = std::clamp<Index>(std::llrint(allowed), 1, size);
    return Range{(size - kept) / 2, (size - kept) / 2 + kept};
  };
  return {central(picture.height, picture.width / rule.ratio[0]),
          central(picture.width, picture.height * rule.ratio[1])};
}

Box Draws::paste_box(double share, Extent picture) {
  const auto along = [&](Index size) {
    const Index center = up_to(size - 1);
    const auto half = static_cast<Index>(std::sqrt(share) / 2 * static_cast<double>(size));
    return Range{std::max<Index>(0, center - half), std::min(size, center + half)};
  };
  return {along(picture.height), along(picture.width)};
}

}  // namespace lockstep
