#include "data/augmentation.h"

#include <algorithm>

#include "core/error.h"
#include "core/rare_field.h"

namespace lockstep {
namespace {

constexpr int largest_side = 32768;

Codec interval(std::vector<double>& target, double least, double most) {
  const Codec numbers = list(target, [=](double& value) { return number(value, least, most); });
  const std::string expected = fmt::format("[least, most], from {} to {}", least, most);
  return {expected,
          [=, &target](const Value& value) {
            numbers.read(value);
            if (target.size() != 2 || target[0] > target[1]) value.reject(expected);
          },
          numbers.write, numbers.form};
}

}  // namespace

Fields Framing::fields() {
  const Codec sides = list(resize, [](int& side) { return integer(side, 1, largest_side); });
  const std::string expected = "the shorter side, or [height, width]";
  const Codec size{
      expected,
      [=, this](const Value& value) {
        sides.read(value);
        if (resize.size() > 2) value.reject(expected);
      },
      [=, this] { return resize.size() == 1 ? sides.write().items[0] : sides.write(); },
      sides.form};
  return {
      optional("resize", size,
               "Before the crop to `model.input`. If left out, encoded pictures just cover it."),
      rare("keep_size", flag(keep_size), "false",
           "Crop pictures as they are, as Caffe does, unless they are too small."),
      rare("crop_rounding", choice(rounding, {"even", "down"}), "even",
           "Of a central crop's offset: torchvision's or Caffe's."),
      rare("test_views", integer(views, 1, 10), "1",
           "Outside training, 5 averages the probabilities of the centre and the corners, and 10 "
           "of their mirror images too."),
      optional("interpolation", choice(interpolation, {"bilinear", "bicubic"}),
               "Both are antialiased."),
      optional("channel_order", choice(order, {"auto", "rgb", "bgr"}),
               "What the model takes; `auto` is what `data.train` holds.")};
}

void Framing::validate(const Shape& input, const std::string& place) const {
  if (views != 1 && (views % 5 != 0 || input.flat()))
    throw InputError("{}: data: 'test_views' must be 1, or for pictures 5 or 10", place);
  if (keep_size && (!resize.empty() || input.flat()))
    throw InputError("{}: data: 'keep_size' is for pictures, and in place of 'resize'", place);
  if (resize.empty()) return;
  if (input.flat())
    throw InputError("{}: data: 'resize' needs pictures, but model.input is a vector", place);
  const auto [height, width] = input.extent;
  if (resize.size() == 1 ? resize[0] < std::min(height, width)
                         : resize[0] < height || resize[1] < width) {
    throw InputError("{}: data: 'resize' is smaller than model.input, {}, which is cropped from it",
                     place, to_string(input));
  }
}

Fields RandomBox::fields() {
  return {optional("scale", interval(scale, 0, 1), "The box's share of the area."),
          optional("ratio", interval(ratio, 0.001, 1000), "Its width over its height.")};
}

Fields Augmentation::fields() {
  const auto part = [](const std::string& name, bool& enabled, const Fields& keys,
                       std::string meaning) {
    return optional(name, switchable(enabled, keys, "data.augment." + name), std::move(meaning));
  };
  return {part("random_resized_crop", resized_crop.enabled, resized_crop.fields(),
               "A random box of the whole picture, resized to the input."),
          part("random_crop", crop, crop_fields(), "Crops anywhere, and not about the centre."),
          optional("flip", flag(flip), "Mirrors half of the samples."),
          part("color_jitter", jitter, jitter_fields(), "The adjustments come in a random order."),
          part("random_erasing", erasing.enabled, erasing_fields(),
               "Fills a random box with the mean."),
          optional("mixup", number(mixup, 0, 1000),
                   "Blends pairs of samples by a share from Beta(α, α)."),
          optional("cutmix", number(cutmix, 0, 1000),
                   "Likewise, by pasting a box. With both, each takes half of the samples."),
          optional("mix_probability", number(mix_chance, 0, 1), "The chance of mixup or cutmix.")};
}

Fields Augmentation::crop_fields() {
  return {optional("padding", integer(padding, 0, largest_side), "Added on each side first."),
          optional("padding_mode", choice(padding_mode, {"constant", "reflect"}),
                   "`constant` is black.")};
}

Fields Augmentation::jitter_fields() {
  const char* factor = "The factor is within this of 1.";
  return {optional("brightness", number(brightness, 0, 100), factor),
          optional("contrast", number(contrast, 0, 100), factor),
          optional("saturation", number(saturation, 0, 100), factor),
          optional("hue", number(hue, 0, 0.5), "The most that the colour wheel turns.")};
}

Fields Augmentation::erasing_fields() {
  Fields all = erasing.fields();
  all.push_back(optional("p", number(erasing_chance, 0, 1), "The chance of erasing."));
  return all;
}

void Augmentation::validate(const Shape& input, const std::string& place) const {
  const auto refuse = [&](std::string_view why) {
    throw InputError("{}: data.augment: {}", place, why);
  };
  if (any() && input.flat()) refuse("it needs pictures, but model.input is a vector");
  if (resized_crop.enabled && crop) refuse("give 'random_resized_crop' or 'random_crop', not both");
  if (jitter && input.channels != 1 && input.channels != 3)
    refuse("'color_jitter' needs 1 or 3 channels");
  if (jitter && brightness + contrast + saturation + hue == 0) {
    refuse("'color_jitter' needs a 'brightness', 'contrast', 'saturation' or 'hue'");
  }
  if (padding_mode == Padding::reflect &&
      padding >= std::min(input.extent.height, input.extent.width)) {
    refuse("a reflected 'padding' must be smaller than model.input");
  }
}

}  // namespace lockstep
