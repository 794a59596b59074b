#include "formats/ini.h"

#include <algorithm>
#include <map>

#include "core/error.h"
#include "core/text.h"

namespace lockstep {
namespace {

constexpr std::size_t most_bytes = 4 << 20;

Value read_value(std::string_view text, const std::string& place) {
  Value list{.kind = Value::Kind::list, .place = place};
  const bool whole = text.contains('[');  // As in tanh[1,2].
  for (const std::string& piece : whole ? std::vector{std::string(text)} : split(text, ',')) {
    list.items.push_back(Value::scalar(std::string(trimmed(piece))));
    list.items.back().place = place;
  }
  return list.items.size() == 1 ? list.items[0] : list;
}

}  // namespace

std::vector<Value> read_ini(const Path& path) {
  std::error_code unknown;
  if (const auto size = std::filesystem::file_size(path, unknown); !unknown && size > most_bytes) {
    throw InputError(
        "{}: it has {}, more than the limit of {} for a list of layers; is it the "
        "weights?",
        path.string(), format_bytes(size), format_bytes(most_bytes));
  }
  std::vector<Value> sections;
  int number = 0;
  for (const std::string& whole : read_lines(path)) {
    const std::string place = fmt::format("{}:{}", path.string(), ++number);
    const std::string_view line =
        trimmed(std::string_view(whole).substr(0, whole.find_first_of("#;")));
    if (line.empty()) continue;
    const std::size_t sign = line.find_first_of("=:");
    if (line.starts_with('[') && line.ends_with(']')) {
      const std::string name(trimmed(line.substr(1, line.size() - 2)));
      sections.push_back({.kind = Value::Kind::map, .key = name, .place = place});
    } else if (sections.empty() || sign == std::string_view::npos) {
      throw InputError("{}: expected {}, but found '{}'; a comment starts with #", place,
                       sections.empty() ? "a [section]" : "a [section] or key=value",
                       printable(line.substr(0, 60)));
    } else {
      sections.back().items.push_back(read_value(line.substr(sign + 1), place));
      sections.back().items.back().key = trimmed(line.substr(0, sign));
    }
  }
  if (sections.empty()) throw InputError("{}: it has no [section]", path.string());
  return sections;
}

void read_ini_fields(const Fields& fields, Value section) {
  const std::string owner = fmt::format("[{}]", section.key);
  std::map<std::string, std::string> spellings;
  for (const Field& field : fields) spellings[lower_case(field.name)] = field.name;
  std::map<std::string, std::string> places;
  for (Value& entry : section.items) {
    const auto known = spellings.find(lower_case(entry.key));
    if (known != spellings.end()) entry.key = known->second;
    if (const auto [first, added] = places.emplace(entry.key, entry.place); !added) {
      throw InputError("{}: {}: '{}' is already set, at {}; remove one of them", entry.place, owner,
                       entry.key, first->second);
    }
  }
  read_fields(fields, section, owner);
}

Fields ignored(const std::vector<std::string>& keys) {
  Fields fields;
  for (const std::string& key : keys) {
    fields.push_back(optional(key, {"anything", [](const Value&) {}, {}}, ""));
  }
  return fields;
}

bool is_off(std::string_view text) {
  const std::string word = lower_case(text);
  return trimmed(word, "0.").empty() || word == "false" || word == "no" || word == "off";
}

Field only_off(std::string key, const std::string& why) {
  const auto read = [why](const Value& value) {
    for (const Value& item : value.is(Value::Kind::list) ? value.items : std::vector{value}) {
      if (!is_off(item.text)) throw BadValue(value, "cannot be imported: " + why);
    }
  };
  return optional(std::move(key), {"0", read, {}}, "");
}

}  // namespace lockstep
