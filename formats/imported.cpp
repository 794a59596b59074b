#include "formats/imported.h"

#include <algorithm>
#include <cctype>
#include <string_view>
#include <tuple>

#include "core/error.h"
#include "core/text.h"
#include "layers/blocks.h"
#include "layers/graph.h"
#include "layers/registry.h"

namespace lockstep {
namespace {

constexpr std::size_t most_name_bytes = 200;

void set_places(Value& value, const std::string& place) {
  if (value.place.empty()) value.place = place;
  for (Value& item : value.items) set_places(item, value.place);
}

/// Gives the layer its settings, and drops those that change nothing.
void configure(Layer& layer, Value& settings, const std::string& name) {
  const Fields fields = layer.fields();
  const Value defaults = write_fields(fields);
  read_fields(fields, settings, fmt::format("layer '{}'", name));
  for (const Field& field : fields) {
    const Value* initial = defaults.find(field.name);
    if (!field.required &&
        differences(initial != nullptr ? *initial : Value{}, field.codec.write()).empty()) {
      settings.erase(field.name);
    }
  }
}

}  // namespace

double as_typed(float amount) { return std::strtod(fmt::format("{}", amount).c_str(), nullptr); }

Value to_value(float amount) { return to_value(as_typed(amount)); }
Value to_value(double amount) { return Value::scalar(format_number(amount)); }
Value to_value(bool flag) { return Value::scalar(flag ? "true" : "false"); }
Value to_value(const char* text) { return Value::scalar(text); }
Value to_value(const std::string& text) { return Value::scalar(text); }

Value to_value(const Extent& extent) {
  if (extent.height == extent.width) return to_value(extent.height);
  return to_value(std::vector{extent.height, extent.width});
}

Value to_section(const std::string& place, const Settings& settings) {
  Value section{.kind = Value::Kind::map, .place = place};
  for (const Setting& setting : settings) put(section, place, setting);
  return section;
}

void put(Value& root, const std::string& place, const Setting& setting) {
  const std::vector<std::string> path = split(setting.key, '.');
  Value* section = &root;
  for (std::size_t i = 0; i + 1 < path.size(); ++i) {
    Value* inner = section->find(path[i]);
    section = inner != nullptr ? inner : &section->set(path[i], to_section(place, {}));
  }
  set_places(section->set(path.back(), setting.value), place);
}

ModelBuilder::ModelBuilder(const std::string& place, const Shape& input) {
  check_size(place + ": the input", 1, input);
  std::vector sizes{input.channels, input.extent.height, input.extent.width};
  if (input.flat()) sizes.resize(1);
  model_ = to_section(place, {{"input", sizes}, {"layers", Value::list()}});
  added_[last_] = {last_, input};
}

const ModelBuilder::Added& ModelBuilder::add(const std::string& place, const std::string& name,
                                             const std::string& type, const Settings& settings,
                                             std::vector<std::string> from) {
  if (added_.size() > Architecture::most_layers) {
    throw InputError("{}: the model has more than the limit of {} layers", place,
                     Architecture::most_layers);
  }
  const auto known = std::ranges::find(layer_types(), type, &LayerType::name);
  if (known == layer_types().end()) throw Failure("{}: no layer has the type {}", place, type);
  const std::unique_ptr<Layer> made = known->make();
  Added added{free_name(name, type), {}};
  Value own = to_section(place, settings);
  configure(*made, own, added.name);

  if (from.empty()) from = {last_};
  std::vector<Shape> shapes(from.size());
  std::ranges::transform(from, shapes.begin(), [&](const auto& one) { return layer(one).shape; });
  try {
    std::tie(added.shape, added.parameters) = connect_layer(*made, added.name, shapes);
  } catch (const InputError& error) {
    throw InputError("{}: layer '{}': {}", place, added.name, error.what());
  }

  Value entry = to_section(place, {{"name", added.name}, {"type", type}});
  if (from != std::vector{last_}) {
    put(entry, place, from.size() == 1 ? Setting{"from", from[0]} : Setting{"from", from});
  }
  entry.items.insert(entry.items.end(), own.items.begin(), own.items.end());
  model_.find("layers")->items.push_back(std::move(entry));
  last_ = added.name;
  return added_[last_] = std::move(added);
}

std::string ModelBuilder::free_name(std::string wanted, const std::string& type) {
  // A name also serves as a pattern, in solver.parameters and model.freeze.
  const auto awkward = [](unsigned char letter) {
    return std::isgraph(letter) == 0 ||
           std::string_view("*?[]\\").contains(static_cast<char>(letter));
  };
  std::ranges::replace_if(wanted, awkward, '_');
  wanted.resize(std::min(wanted.size(), most_name_bytes));
  const std::string stem = wanted.empty() ? type : wanted + "_";
  while (wanted.empty() || added_.contains(wanted)) wanted = stem + std::to_string(++counts_[stem]);
  return wanted;
}

}  // namespace lockstep
