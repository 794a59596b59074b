#include "core/value.h"

#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <utility>

namespace lockstep {
namespace {

using Settings = std::map<std::string, std::string>;

void flatten(const Value& value, const std::string& path, Settings& settings) {
  if (value.is(Value::Kind::scalar)) settings[path] = value.text;
  for (std::size_t i = 0; i < value.items.size(); ++i) {
    const Value& item = value.items[i];
    const std::string name = value.is(Value::Kind::map) ? item.key : std::to_string(i);
    flatten(item, path.empty() ? name : fmt::format("{}.{}", path, name), settings);
  }
}

std::string describe(const Value& value) {
  if (value.is(Value::Kind::scalar)) return fmt::format("'{}'", value.text);
  if (value.is(Value::Kind::list)) return fmt::format("a list of {}", value.items.size());
  return value.is(Value::Kind::map) ? "a map" : "empty";
}

}  // namespace

Value Value::scalar(std::string text) { return {.kind = Kind::scalar, .text = std::move(text)}; }

Value Value::list(std::vector<Value> items) {
  return {.kind = Kind::list, .items = std::move(items)};
}

Value Value::map() { return {.kind = Kind::map}; }

const Value* Value::find(std::string_view name) const {
  const auto item = std::ranges::find(items, name, &Value::key);
  return item == items.end() ? nullptr : &*item;
}

Value* Value::find(std::string_view name) {
  return const_cast<Value*>(std::as_const(*this).find(name));
}

Value& Value::set(const std::string& name, Value value) {
  value.key = name;
  if (Value* existing = find(name)) return *existing = std::move(value);
  return items.emplace_back(std::move(value));
}

void Value::erase(std::string_view name) {
  std::erase_if(items, [&](const Value& item) { return item.key == name; });
}

void Value::reject(std::string_view expected) const {
  throw BadValue(*this, fmt::format("must be {}, but is {}", expected, describe(*this)));
}

std::vector<Difference> differences(const Value& before, const Value& after) {
  Settings old_settings;
  Settings new_settings;
  flatten(before, "", old_settings);
  flatten(after, "", new_settings);
  for (const auto& setting : old_settings) new_settings.try_emplace(setting.first, "unset");

  std::vector<Difference> found;
  for (const auto& [path, text] : new_settings) {
    const std::string& old_text = old_settings.try_emplace(path, "unset").first->second;
    if (old_text != text) found.push_back({path, old_text, text});
  }
  return found;
}

}  // namespace lockstep
