#include "layers/blocks.h"

#include <fnmatch.h>

#include <algorithm>
#include <map>
#include <ranges>
#include <set>

#include "core/error.h"
#include "core/text.h"
#include "layers/registry.h"

namespace lockstep {
namespace {

constexpr int most_depth = 16;
constexpr std::size_t most_name_bytes = 255;
// Repeats multiply, even those of a block that gives no layer.
constexpr std::size_t most_unrolled_bytes = 64 << 20;

struct Block {
  Value parameters = Value::map();
  Value layers;
};

/// The model's list of layers, or one use of a block.
struct Scope {
  std::string prefix;
  const Value* arguments;  ///< Null outside any block.
  int depth;
  /// For each name that `from` may use, the plain layer that it stands for.
  std::map<std::string, std::string> outputs;
};

std::vector<std::string> keys_of(const Value& map) {
  std::vector<std::string> keys(map.items.size());
  std::ranges::transform(map.items, keys.begin(), &Value::key);
  return keys;
}

void expect_layers(const Value& list, const std::string& owner) {
  if (!list.is(Value::Kind::list) || list.items.empty() ||
      list.items.size() > Architecture::most_layers) {
    throw InputError("{}: {}: 'layers' must be a list of 1 to {} layers", list.place, owner,
                     Architecture::most_layers);
  }
}

const Value& argument(const Value& use, std::string_view word, const Value& arguments) {
  const Value* found = arguments.find(word.substr(1));
  if (found == nullptr) {
    throw InputError("{}: the block has no parameter '{}'{}", use.place, word.substr(1),
                     suggest(word.substr(1), keys_of(arguments)));
  }
  return *found;
}

/// "$width", or a product such as "$width * 4 / $groups".
Value evaluate(const Value& use, const Value& arguments) {
  std::string text = use.text;
  std::erase(text, ' ');
  if (text.find_first_of("*/") == std::string::npos && text.starts_with('$')) {
    return argument(use, text, arguments);
  }
  double result = 1;
  for (const std::string& factor : split(text, '*')) {
    for (bool divides = false;
         const std::string& word : split(factor.empty() ? "?" : factor, '/')) {
      double amount = 0;
      try {
        number(amount, -no_limit)
            .read(word.starts_with('$') ? argument(use, word, arguments) : Value::scalar(word));
      } catch (const BadValue&) {
        throw InputError(
            "{}: '{}' must be a parameter, or numbers and parameters joined by * and /", use.place,
            use.text);
      }
      result = std::exchange(divides, true) ? result / amount : result * amount;
    }
  }
  return {.kind = Value::Kind::scalar, .text = fmt::format("{}", result), .place = use.place};
}

class Flattener {
 public:
  explicit Flattener(const Architecture& architecture) : defaults_(architecture.defaults) {
    for (const LayerType& type : layer_types()) types_.push_back(type.name);
    check_defaults();
    expect_map(architecture.blocks, "model.blocks");
    for (const Value& definition : architecture.blocks.items) define(definition);
    expect_layers(architecture.layers, "model");
    add_list(architecture.layers, {"", nullptr, 0, {{"input", "input"}}});
  }

  Value take() { return std::move(flat_); }

 private:
  void check_defaults() const {
    expect_map(defaults_, "model.defaults");
    for (const Value& section : defaults_.items) {
      const auto type = std::ranges::find(layer_types(), section.key, &LayerType::name);
      if (type == layer_types().end()) {
        throw InputError("{}: model.defaults: '{}' is not a type of layer{}", section.place,
                         section.key, suggest(section.key, types_));
      }
      const std::unique_ptr<Layer> layer = type->make();
      Fields fields = layer->fields();
      for (Field& field : fields) field.required = false;
      read_fields(fields, section, "model.defaults." + section.key);
    }
  }

  void define(const Value& definition) {
    const std::string owner = fmt::format("block '{}'", definition.key);
    const std::string type = lower_case(definition.key);
    if (std::ranges::contains(types_, type)) {
      throw InputError("{}: {}: a type of layer or another block has that name", definition.place,
                       owner);
    }
    types_.push_back(type);
    Block& block = blocks_[type];
    read_fields({optional("parameters", verbatim(block.parameters, "a section"), ""),
                 required("layers", verbatim(block.layers, "a list of layers"), "")},
                definition, owner);
    expect_map(block.parameters, owner + " parameters");
    expect_layers(block.layers, owner);
    for (const char* reserved : {"name", "type", "from", "if", "repeat", "first"}) {
      if (const Value* clash = block.parameters.find(reserved)) {
        throw InputError("{}: {}: a parameter cannot be called '{}'", clash->place, owner,
                         reserved);
      }
    }
  }

  void charge(const Value& value) {
    unrolled_bytes_ += sizeof(Value) + value.text.size() + value.key.size() + value.place.size();
    if (unrolled_bytes_ > most_unrolled_bytes) {
      throw InputError("{}: the blocks unroll to more than the limit of {}", value.place,
                       format_bytes(most_unrolled_bytes));
    }
    for (const Value& item : value.items) charge(item);
  }

  void substitute(Value& value, const Value& arguments) {
    for (Value& item : value.items) substitute(item, arguments);
    if (!value.text.contains('$')) return;
    Value result = evaluate(value, arguments);
    charge(result);
    result.key = value.key;
    value = std::move(result);
  }

  /// Returns the name of the layer that gives the list's output.
  std::string add_list(const Value& entries, Scope scope) {
    std::set<std::string> given;
    for (const Value& entry : entries.items) {
      if (const Value* name = entry.find("name")) given.insert(name->text);
    }
    std::map<std::string, int> counts;
    std::map<std::string, std::string> places{{"input", "the model's input"}};
    std::string previous = scope.outputs.at("input");
    for (std::size_t position = 1; Value entry : entries.items) {
      charge(entry);
      if (scope.arguments != nullptr) substitute(entry, *scope.arguments);
      std::string name;
      int type = 0;
      std::vector<std::string> from;
      const Value* own = entry.find("name");
      const std::string owner = own != nullptr
                                    ? fmt::format("layer '{}{}'", scope.prefix, own->text)
                                    : fmt::format("layer {}{}", scope.prefix, position);
      ++position;
      for (const Field& field : common_layer_fields(type, name, from, types_)) {
        read_field(field, entry, owner);
      }
      for (int number = ++counts[types_[type]]; name.empty(); ++number) {
        const std::string made_up = fmt::format("{}{}", types_[type], number);
        if (!given.contains(made_up) && !places.contains(made_up)) name = made_up;
      }
      if (const auto [twin, fresh] = places.emplace(name, entry.place); !fresh) {
        throw InputError("{}: {}: the name is already taken, by {}", entry.place, owner,
                         twin->second);
      }
      for (std::string& source : from) source = resolve(source, scope, entry);
      if (from.empty()) from = {previous};
      previous = scope.outputs[name] =
          add_repeats(std::move(entry), types_[type], scope.prefix + name, from, scope.depth);
    }
    return previous;
  }

  static std::string resolve(const std::string& name, const Scope& scope, const Value& entry) {
    if (scope.outputs.contains(name)) return scope.outputs.at(name);
    if (scope.arguments == nullptr) return name;  // It may be the full name of a block's layer.
    std::vector<std::string> names;
    std::ranges::copy(std::views::keys(scope.outputs), std::back_inserter(names));
    throw InputError("{}: 'from' names '{}', which is not an earlier layer of the block{}",
                     entry.place, name, suggest(name, names));
  }

  std::string add_repeats(Value entry, const std::string& type, const std::string& name,
                          std::vector<std::string> from, int depth) {
    const std::string owner = fmt::format("layer '{}'", name);
    if (name.size() > most_name_bytes) {
      throw InputError("{}: a layer's full name is over {} letters", entry.place, most_name_bytes);
    }
    Unrolling unrolling;
    for (const Field& field : unrolling.fields()) {
      read_field(field, entry, owner);
      entry.erase(field.name);
    }
    expect_map(unrolling.first, owner + " first");
    for (const char* key : {"name", "type", "from"}) entry.erase(key);
    const int count = unrolling.repeat < 0 ? 1 : unrolling.repeat;
    for (int i = 0; unrolling.enabled && i < count; ++i) {
      Value copy = entry;
      charge(copy);
      for (const Value& item : unrolling.first.items) {
        if (i == 0) copy.set(item.key, item);
      }
      const std::string own = unrolling.repeat < 0 ? name : fmt::format("{}.{}", name, i);
      from = {blocks_.contains(type) ? add_block(copy, blocks_.at(type), own, from, depth)
                                     : add_plain(std::move(copy), type, own, from)};
    }
    return from.front();
  }

  std::string add_block(const Value& use, const Block& block, const std::string& name,
                        const std::vector<std::string>& from, int depth) {
    const std::string owner = fmt::format("layer '{}'", name);
    if (from.size() != 1) {
      throw InputError("{}: {}: a block reads one layer, but 'from' gives it {}", use.place, owner,
                       from.size());
    }
    if (depth == most_depth) {
      throw InputError("{}: blocks are nested more than {} deep; does one use itself?", use.place,
                       most_depth);
    }
    charge(block.parameters);
    Value arguments = block.parameters;
    Fields fields;
    for (Value& parameter : arguments.items) {
      fields.push_back({parameter.key, verbatim(parameter, "a parameter of its block"), "",
                        parameter.is(Value::Kind::none)});
    }
    read_fields(fields, use, owner);
    return add_list(block.layers, {name + ".", &arguments, depth + 1, {{"input", from.front()}}});
  }

  std::string add_plain(Value entry, const std::string& type, const std::string& name,
                        std::vector<std::string> from) {
    if (flat_.items.size() == Architecture::most_layers) {
      throw InputError("{}: the model has more than the limit of {} layers", entry.place,
                       Architecture::most_layers);
    }
    if (const Value* defaults = defaults_.find(type)) {
      for (const Value& item : defaults->items) {
        if (entry.find(item.key) == nullptr) entry.set(item.key, item);
      }
    }
    entry.set("name", Value::scalar(name));
    entry.set("type", Value::scalar(type));
    if (from != std::vector{last_}) entry.set("from", list(from, text).write());
    flat_.items.push_back(std::move(entry));
    return last_ = name;
  }

  const Value& defaults_;
  std::vector<std::string> types_;  ///< Of layers, and then of blocks.
  std::map<std::string, Block> blocks_;
  Value flat_ = Value::list();
  std::string last_ = "input";
  std::size_t unrolled_bytes_ = 0;
};

}  // namespace

Value flatten_layers(const Architecture& architecture) { return Flattener(architecture).take(); }

Fields Unrolling::fields() {
  return {optional("repeat", integer(repeat, 0, Architecture::most_layers),
                   "Chains so many copies, named `NAME.0`, `NAME.1` and so on."),
          optional("first", verbatim(first, "a section"), "Keys for the first copy alone."),
          optional("if", flag(enabled), "If false, it passes on what it reads.")};
}

bool name_matches(const std::string& pattern, const std::string& name) {
  return fnmatch(pattern.c_str(), name.c_str(), 0) == 0 ||
         fnmatch((pattern + ".*").c_str(), name.c_str(), 0) == 0;
}

}  // namespace lockstep
