#include "formats/onnx/translation.h"

#include <algorithm>
#include <array>

#include "core/error.h"

namespace lockstep {

Translation::Name Translation::picture(std::size_t input) const {
  const auto& [name, shape] = inputs[input];
  return shape.flat() ? reshape(name, {0, shape.channels, 1, 1}) : name;
}

Translation::Name Translation::from_picture(const Name& output) const {
  return node.shape.flat() ? op("Flatten", {output}) : output;
}

const Value* Translation::find(const std::string& key) {
  read_.insert(key);
  const Value* value = settings_.find(key);
  return value != nullptr && !value->is(Value::Kind::none) ? value : nullptr;
}

std::vector<double> Translation::numbers(const std::string& key) {
  std::vector<double> values;
  const auto any = [](double& value) { return lockstep::number(value, -HUGE_VAL, HUGE_VAL); };
  if (const Value* value = find(key)) list(values, any).read(*value);
  return values;
}

double Translation::number(const std::string& key, double unset) {
  const std::vector<double> values = numbers(key);
  return values.empty() ? unset : values[0];
}

bool Translation::flag(const std::string& key) {
  bool set = false;
  if (const Value* value = find(key)) lockstep::flag(set).read(*value);
  return set;
}

Extent Translation::extent(const std::string& key, int unset) {
  Extent sides{unset, unset};
  if (const Value* value = find(key)) lockstep::extent(sides, 0, no_limit).read(*value);
  return sides;
}

void Translation::check_all_read() const {
  // These show in the shapes and tensors, or matter only in training.
  constexpr std::array implied{"name",      "type",        "from", "channels", "units",
                               "bias",      "affine",      "p",    "momentum", "sync",
                               "ceil_mode", "padding_end", "fit",  "debiased"};
  for (const Value& setting : settings_.items) {
    if (setting.is(Value::Kind::none) || read_.contains(setting.key) ||
        std::ranges::contains(implied, setting.key) || setting.key.contains("init")) {
      continue;
    }
    throw InputError("layer '{}': its key '{}' cannot be exported to ONNX", node.name, setting.key);
  }
}

Translation::Name Translation::take(const std::string& tensor) {
  const Name name = node.name + "." + tensor;
  return writer.tensor(std::exchange(tensors_.at(name), {}), name);
}

}  // namespace lockstep
