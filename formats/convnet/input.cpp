#include "formats/convnet/input.h"

#include <algorithm>

#include "core/fields.h"
#include "core/text.h"
#include "formats/imported.h"

namespace lockstep::convnet {

constexpr int cifar_side = 32;

const Value* peek(const Value& section, std::string_view key) {
  const auto entry =
      std::ranges::find(section.items, key, [](const Value& one) { return lower_case(one.key); });
  if (entry == section.items.end()) return nullptr;
  return entry->items.empty() ? &*entry : entry->items.data();
}

Shape input_of(const std::vector<Value>& sections, std::vector<std::string>& notes) {
  int side = 0;
  int channels = 0;
  std::string data;
  for (const Value& section : sections) {
    const auto read = [&](const char* key, int& target) {
      const Value* value = peek(section, lower_case(key));
      if (value == nullptr || target != 0) return;
      read_field(optional(key, integer(target, 1), ""), to_section(value->place, {{key, *value}}),
                 section.key);
    };
    read("imgSize", side);
    const Value* index = peek(section, "dataidx");
    if (index != nullptr && index->text == "0") data = section.key;
    const Value* source = peek(section, "inputs");
    if (section.key == data || (source != nullptr && source->text == data))
      read("channels", channels);
  }
  if (side == 0) {
    notes.emplace_back(
        "a layer file does not give the input's size, so it is taken as CIFAR-10's "
        "32x32; for another, add imgSize=N to the data layer");
    side = cifar_side;
  }
  return {channels == 0 ? 3 : channels, {side, side}};
}

}  // namespace lockstep::convnet
