#include "core/yaml.h"

#include <yaml-cpp/depthguard.h>
#include <yaml-cpp/eventhandler.h>
#include <yaml-cpp/yaml.h>

#include <algorithm>
#include <ranges>
#include <sstream>
#include <unordered_map>
#include <unordered_set>
#include <utility>

#include "core/error.h"
#include "core/text.h"
#include "core/text_file.h"

namespace lockstep {
namespace {

constexpr std::size_t max_file_bytes = 4 << 20;
// Aliases let a short file expand without bound, so these limit the expansion.
constexpr std::size_t max_expanded_bytes = 64 << 20;
constexpr int max_depth = 32;
// yaml-cpp takes hundreds of bytes for each value, before the limits above can be checked.
constexpr Index max_values = 500'000;

/// At a stray comma, yaml-cpp would start one empty document after another until memory ran out.
class StallCheck final : public YAML::EventHandler {
 public:
  void OnDocumentStart(const YAML::Mark& mark) override {
    if (std::exchange(last_start_, mark.pos) == mark.pos)
      throw YAML::ParserException(mark, "a stray character");
  }
  void OnDocumentEnd() override {}
  void OnNull(const YAML::Mark& /*mark*/, YAML::anchor_t /*anchor*/) override {}
  void OnAlias(const YAML::Mark& /*mark*/, YAML::anchor_t /*anchor*/) override {}
  void OnScalar(const YAML::Mark& /*mark*/, const std::string& /*tag*/, YAML::anchor_t /*anchor*/,
                const std::string& /*value*/) override {}
  void OnSequenceStart(const YAML::Mark& /*mark*/, const std::string& /*tag*/,
                       YAML::anchor_t /*anchor*/, YAML::EmitterStyle::value /*style*/) override {}
  void OnSequenceEnd() override {}
  void OnMapStart(const YAML::Mark& /*mark*/, const std::string& /*tag*/, YAML::anchor_t /*anchor*/,
                  YAML::EmitterStyle::value /*style*/) override {}
  void OnMapEnd() override {}

 private:
  int last_start_ = -1;
};

class Reader {
 public:
  Reader(std::string source, bool from_command_line)
      : source_(std::move(source)), from_command_line_(from_command_line) {}

  Value parse(const std::string& text) {
    const auto starts_value = [](char letter) {
      return letter == ',' || letter == '[' || letter == '{' || letter == '\n';
    };
    if (std::ranges::count_if(text, starts_value) > max_values) {
      throw InputError("{}: more than the limit of {} lines, commas and brackets", source_,
                       with_commas(max_values));
    }
    std::vector<YAML::Node> documents;
    try {
      std::istringstream stream(text);
      StallCheck check;
      for (YAML::Parser parser(stream); parser.HandleNextDocument(check);) {
      }
      documents = YAML::LoadAll(text);
    } catch (const YAML::DeepRecursion& error) {
      throw InputError("{}: nested deeper than the limit of {}", place_of(error.mark), max_depth);
    } catch (const YAML::Exception& error) {
      throw InputError("{}: not valid YAML: {}", place_of(error.mark), error.msg);
    }
    std::erase_if(documents, [](const YAML::Node& document) { return document.IsNull(); });
    if (documents.empty()) return {.place = source_, .overridden = from_command_line_};
    if (documents.size() > 1) {
      throw InputError("{}: a second YAML document starts here; expected one",
                       place_of(documents[1].Mark()));
    }
    return convert(documents.front(), 0);
  }

 private:
  std::string place_of(const YAML::Mark& mark) const {
    if (from_command_line_ || mark.is_null()) return source_;
    return fmt::format("{}:{}:{}", source_, mark.line + 1, mark.column + 1);
  }

  Value convert(const YAML::Node& node, int depth) {
    Value value{.place = place_of(node.Mark()), .overridden = from_command_line_};
    expanded_bytes_ += sizeof(Value) + node.Scalar().size();
    if (depth > max_depth) {
      throw InputError("{}: nested deeper than the limit of {}", value.place, max_depth);
    }
    if (expanded_bytes_ > max_expanded_bytes) {
      throw InputError("{}: expands to more than the limit of {}", value.place,
                       format_bytes(max_expanded_bytes));
    }
    if (node.IsScalar()) {
      value.kind = Value::Kind::scalar;
      value.text = node.Scalar();
    } else if (node.IsSequence()) {
      value.kind = Value::Kind::list;
      for (const YAML::Node& item : node) value.items.push_back(convert(item, depth + 1));
    } else if (node.IsMap()) {
      value.kind = Value::Kind::map;
      convert_entries(node, depth, value);
      merge_anchors(value);
    }
    return value;
  }

  void convert_entries(const YAML::Node& node, int depth, Value& map) {
    std::unordered_map<std::string, int> first_lines;
    for (const auto& entry : node) {
      const Value key = convert(entry.first, depth + 1);
      if (!key.is(Value::Kind::scalar)) throw InputError("{}: a key must be a word", key.place);
      const auto [first, fresh] = first_lines.emplace(key.text, entry.first.Mark().line + 1);
      if (!fresh) {
        throw InputError("{}: repeated key '{}' (first given on line {}); keep one", key.place,
                         key.text, first->second);
      }
      Value& item = map.items.emplace_back(convert(entry.second, depth + 1));
      item.key = key.text;
      item.place = key.place;
    }
  }

  /// `<<: *anchor` supplies the keys that a map leaves out.
  static void merge_anchors(Value& map) {
    const Value* entry = map.find("<<");
    if (entry == nullptr) return;
    const std::vector<Value> sources =
        entry->is(Value::Kind::list) ? entry->items : std::vector{*entry};
    map.erase("<<");
    std::unordered_set<std::string> taken;
    for (const Value& item : map.items) taken.insert(item.key);
    for (const Value& source : sources) {
      if (!source.is(Value::Kind::map)) throw InputError("{}: '<<' must name a map", source.place);
      for (const Value& item : source.items) {
        if (taken.insert(item.key).second) map.items.push_back(item);
      }
    }
  }

  std::string source_;
  bool from_command_line_;
  std::size_t expanded_bytes_ = 0;
};

/// YAML forbids these, but yaml-cpp reads some of them as a different nesting without a word.
void refuse_odd_indents(const std::string& text, const std::string& source) {
  int number = 0;
  for (const auto letters : std::views::split(text, '\n')) {
    const std::string_view line(letters.begin(), letters.end());
    ++number;
    const std::size_t content = line.find_first_not_of(" \t\r");
    const std::size_t tab = line.find('\t');
    if (content != std::string::npos && tab < content && line[content] != '#') {
      throw InputError("{}:{}:{}: indented with a tab; YAML needs spaces", source, number, tab + 1);
    }
    // Text copied from a web page has them.
    if (const std::size_t hard = line.find("\xc2\xa0");
        hard != std::string::npos && (hard == content || line[hard - 1] == ':') &&
        hard < line.find_first_of("#\"'")) {
      throw InputError("{}:{}:{}: a non-breaking space; YAML needs plain ones", source, number,
                       hard + 1);
    }
  }
}

void emit(YAML::Emitter& out, const Value& value, bool in_list) {
  if (value.is(Value::Kind::scalar)) {
    out << value.text;
  } else if (value.is(Value::Kind::list)) {
    if (in_list || value.items.empty() || !value.items[0].is(Value::Kind::map)) out << YAML::Flow;
    out << YAML::BeginSeq;
    for (const Value& item : value.items) emit(out, item, true);
    out << YAML::EndSeq;
  } else if (value.is(Value::Kind::map)) {
    if (in_list) out << YAML::Flow;
    out << YAML::BeginMap;
    for (const Value& item : value.items) {
      out << YAML::Key << item.key << YAML::Value;
      emit(out, item, in_list);
    }
    out << YAML::EndMap;
  } else {
    out << YAML::Null;
  }
}

/// Anything but a list, a map or a quoted string is taken as typed, so a path may hold '#' or ':'.
Value parse_argument(const std::string& text, const std::string& argument) {
  // More likely an unset shell variable than a wish for the default.
  if (text.empty())
    throw InputError("{}: the value is missing; to unset a key, give null", argument);
  if (text == "null" || text == "~" || text.find_first_of("[{\"'") == 0) {
    return Reader(argument, true).parse(text);
  }
  return {.kind = Value::Kind::scalar, .text = text, .place = argument, .overridden = true};
}

Value& item_named(Value& list, const std::string& name, const std::string& argument) {
  std::vector<std::string> names;
  for (std::size_t i = 0; i < list.items.size(); ++i) {
    const Value* own = list.items[i].find("name");
    names.push_back(own != nullptr ? own->text : std::to_string(i));
    if (name == names.back() || name == std::to_string(i)) return list.items[i];
  }
  throw InputError("{}: '{}' has no item '{}'{}", argument, list.key, name, suggest(name, names));
}

}  // namespace

Value parse_yaml(const std::string& text, const std::string& source) {
  refuse_odd_indents(text, source);
  return Reader(source, false).parse(text);
}

Value load_yaml(const Path& path) {
  return parse_yaml(read_text(path, max_file_bytes), path.string());
}

std::string to_yaml(const Value& value) {
  YAML::Emitter out;
  emit(out, value, false);
  return std::string(out.c_str()) + "\n";
}

void apply_override(Value& root, const std::string& argument) {
  const std::size_t equals = argument.find('=');
  if (equals == std::string::npos || equals == 0) {
    throw InputError("'{}' is not an override; expected key=value, as in solver.lr=0.1", argument);
  }
  Value* node = &root;
  for (const std::string& name : split(argument.substr(0, equals), '.')) {
    if (node->is(Value::Kind::scalar)) {
      throw InputError("{}: '{}' is a single value, so it has no '{}'", argument, node->key, name);
    }
    if (node->is(Value::Kind::list)) {
      node = &item_named(*node, name, argument);
      continue;
    }
    node->kind = Value::Kind::map;
    Value* existing = node->find(name);
    node = existing != nullptr ? existing : &node->set(name, {.place = argument});
  }
  Value value = parse_argument(argument.substr(equals + 1), argument);
  value.key = node->key;
  *node = std::move(value);
}

}  // namespace lockstep
