// The loops have no branches, so that the compiler vectorises them.
#include "data/pictures/color.h"

#include <algorithm>
#include <cmath>

namespace lockstep {
namespace {

std::uint8_t to_byte(float value) {
  // NOLINTNEXTLINE(bugprone-incorrect-roundings): a negative value becomes 0 either way.
  return static_cast<std::uint8_t>(std::clamp(static_cast<int>(value + 0.5F), 0, 255));
}

float grey_of(float red, float green, float blue) {
  return 0.299F * red + 0.587F * green + 0.114F * blue;
}

void blend_with(const ColorPlanes planes, float level, float factor) {
  const float offset = level * (1 - factor);
  for (std::uint8_t* plane : {planes.red, planes.green, planes.blue}) {
    for (Index i = 0; i < planes.area; ++i)
      plane[i] = to_byte(static_cast<float>(plane[i]) * factor + offset);
    if (planes.grey()) break;
  }
}

/// Replaces each channel of each pixel with what change(red, green, blue) leaves in it.
template <class Change>
void change_pixels(const ColorPlanes planes, const Change& change) {
  if (planes.grey()) return;
  for (Index i = 0; i < planes.area; ++i) {
    float red = planes.red[i];
    float green = planes.green[i];
    float blue = planes.blue[i];
    change(red, green, blue);
    planes.red[i] = to_byte(red);
    planes.green[i] = to_byte(green);
    planes.blue[i] = to_byte(blue);
  }
}

}  // namespace

void ColorPlanes::adjust_brightness(float factor) const { blend_with(*this, 0, factor); }

void ColorPlanes::adjust_contrast(float factor) const {
  const auto mean = [this](const std::uint8_t* plane) {
    Index sum = 0;
    for (Index i = 0; i < area; ++i) sum += plane[i];
    return static_cast<float>(sum) / static_cast<float>(area);
  };
  blend_with(*this, grey_of(mean(red), mean(green), mean(blue)), factor);
}

void ColorPlanes::adjust_saturation(float factor) const {
  change_pixels(*this, [factor](float& r, float& g, float& b) {
    const float offset = grey_of(r, g, b) * (1 - factor);
    r = r * factor + offset;
    g = g * factor + offset;
    b = b * factor + offset;
  });
}

void ColorPlanes::turn_hue(float turn) const {
  change_pixels(*this, [turn](float& r, float& g, float& b) {
    const float top = std::max({r, g, b});
    const float chroma = top - std::min({r, g, b});
    // The hue is in sixths of the wheel, times the chroma.
    const float other = top == g ? b - r + 2 * chroma : r - g + 4 * chroma;
    const float hue = (top == r ? g - b : other) + 6 * turn * chroma;
    const auto channel = [=](float own_hue) {
      const float apart = std::abs(hue - own_hue * chroma);
      const float distance = std::min(apart, std::abs(apart - 6 * chroma));
      return top - std::min(std::max(distance - chroma, 0.0F), chroma);
    };
    r = channel(0);
    g = channel(2);
    b = channel(4);
  });
}

}  // namespace lockstep
