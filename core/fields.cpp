#include "core/fields.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <charconv>
#include <cmath>
#include <map>

#include "core/error.h"
#include "core/text.h"
#include "core/yaml.h"

namespace lockstep {
namespace {

// Doubles hold whole numbers exactly up to here.
constexpr Index largest_whole = (Index{1} << 53) - 1;

std::string bounded(std::string_view kind, double least, double most) {
  if (least <= -no_limit) return std::string(kind);
  if (most >= no_limit) return fmt::format("{} from {}", kind, least);
  return fmt::format("{} from {} to {}", kind, least, most);
}

double read_number(const Value& value, double least, double most, const std::string& expected) {
  const auto [amount, unit] = read_quantity(value, expected);
  if (!unit.empty() || amount < least) value.reject(expected);
  if (amount > most) value.reject(most < no_limit ? expected : fmt::format("at most {}", most));
  return amount;
}

std::function<Form()> plain(Form::Kind kind, double least = -no_limit, double most = no_limit) {
  return [=] { return Form{kind, least, most}; };
}

template <class Integer>
Codec whole_number(Integer& target, Integer least, Integer most) {
  const auto low = static_cast<double>(least);
  const auto high = static_cast<double>(most);
  const std::string expected = bounded("a whole number", low, high);
  return {
      expected,
      [=, &target](const Value& value) {
        const double amount = read_number(value, low, high, expected);
        if (amount != std::floor(amount)) value.reject(expected);
        target = static_cast<Integer>(amount);
      },
      [least, &target] { return target < least ? Value{} : Value::scalar(std::to_string(target)); },
      plain(Form::Kind::whole, low, high)};
}

}  // namespace

std::string format_number(double amount) {
  std::string text = fmt::format("{}", amount);
  const std::size_t exponent = text.find('e');
  if (exponent != std::string::npos && !text.contains('.')) {
    text.insert(exponent, ".0");
  }
  return text;
}

void expect_map(const Value& section, std::string_view owner) {
  if (section.is(Value::Kind::scalar) || section.is(Value::Kind::list)) {
    throw InputError("{}: {}: expected keys with values, as in 'key: value'", section.place, owner);
  }
}

Field required(std::string name, Codec codec, std::string meaning) {
  return {std::move(name), std::move(codec), std::move(meaning), true};
}

Field optional(std::string name, Codec codec, std::string meaning) {
  return {std::move(name), std::move(codec), std::move(meaning), false};
}

void read_field(const Field& field, const Value& section, std::string_view owner) {
  expect_map(section, owner);
  const Value* value = section.find(field.name);
  if (value == nullptr || value->is(Value::Kind::none)) {
    if (!field.required) return;
    throw InputError("{}: {}: missing key '{}' ({})", section.place, owner, field.name,
                     field.codec.expected);
  }
  try {
    field.codec.read(*value);
  } catch (const BadValue& bad) {
    throw InputError("{}: {}: '{}' {}", bad.place(), owner, field.name, bad.what());
  }
}

void read_fields(const Fields& fields, const Value& section, std::string_view owner) {
  expect_map(section, owner);
  std::vector<std::string> names;
  for (const Field& field : fields) names.push_back(field.name);
  for (const Value& entry : section.items) {
    if (!std::ranges::contains(names, entry.key)) {
      throw InputError("{}: {}: unknown key '{}'{}", entry.place, owner, entry.key,
                       suggest(entry.key, names));
    }
  }
  for (const Field& field : fields) read_field(field, section, owner);
}

Value write_fields(const Fields& fields) {
  Value section = Value::map();
  for (const Field& field : fields) {
    Value value = field.codec.write();
    if (!value.is(Value::Kind::none)) section.set(field.name, std::move(value));
  }
  return section;
}

std::string document_fields(const Fields& fields) {
  std::string table = "| Key | Value | Default | Meaning |\n|---|---|---|---|\n";
  for (const Field& field : fields) {
    const Value initial = field.codec.write();
    std::string fallback = field.required ? "required" : "";
    if (!field.required && !initial.is(Value::Kind::none) && !initial.is(Value::Kind::map)) {
      fallback = "`" + split(to_yaml(initial), '\n').front() + "`";
    }
    table += fmt::format("| `{}` | {} | {} | {} |\n", field.name, field.codec.expected, fallback,
                         field.meaning);
  }
  return table;
}

Form form_of(const Fields& fields) {
  Form form{Form::Kind::section};
  for (const auto& [name, codec, meaning, required] : fields) {
    form.keys.push_back({name, codec.expected, meaning, required, codec.write(),
                         std::make_shared<Form>(codec.form())});
  }
  return form;
}

Quantity read_quantity(const Value& value, std::string_view expected) {
  std::string digits = value.text;
  std::erase(digits, '_');
  if (digits.starts_with('+')) digits.erase(0, 1);
  Quantity quantity;
  const auto [rest, error] =
      std::from_chars(digits.data(), digits.data() + digits.size(), quantity.amount);
  if (error != std::errc() || !std::isfinite(quantity.amount)) value.reject(expected);
  quantity.unit = lower_case(std::string_view(digits).substr(rest - digits.data()));
  std::erase(quantity.unit, ' ');
  return quantity;
}

Codec integer(int& target, int least, int most) { return whole_number(target, least, most); }

Codec integer(Index& target, Index least) { return whole_number(target, least, largest_whole); }

Codec number(double& target, double least, double most) {
  const std::string expected = bounded("a number", least, most);
  // The upper bound of an unbounded number is where fp32 ends.
  const double top = most >= no_limit ? 1e38 : most;
  return {
      expected,
      [=, &target](const Value& value) { target = read_number(value, least, top, expected); },
      [least, &target] { return target < least ? Value{} : Value::scalar(format_number(target)); },
      plain(Form::Kind::number, least, most)};
}

Codec flag(bool& target) {
  return {"true or false",
          [&target](const Value& value) {
            const std::string word = lower_case(value.text);
            target = word == "true" || word == "yes" || word == "on";
            if (!target && word != "false" && word != "no" && word != "off") {
              value.reject("true or false");
            }
          },
          [&target] { return Value::scalar(target ? "true" : "false"); }, plain(Form::Kind::flag)};
}

Codec text(std::string& target) {
  return {"text",
          [&target](const Value& value) {
            if (value.text.empty()) value.reject("text");
            target = value.text;
          },
          [&target] { return target.empty() ? Value{} : Value::scalar(target); },
          plain(Form::Kind::text)};
}

Codec extent(Extent& target, int least, int most) {
  const Codec height = integer(target.height, least, most);
  const Codec width = integer(target.width, least, most);
  const std::string expected = height.expected + ", or [height, width]";
  return {expected,
          [=](const Value& value) {
            const bool pair = value.is(Value::Kind::list);
            if (pair && value.items.size() != 2) value.reject(expected);
            height.read(pair ? value.items[0] : value);
            width.read(pair ? value.items[1] : value);
          },
          [=, &target] {
            if (target.height == target.width) return height.write();
            return Value::list({height.write(), width.write()});
          },
          [side = height.form] { return Form{.kind = Form::Kind::list, .item = {side()}}; }};
}

Codec duration(double& seconds) {
  static const std::string expected = "a duration such as 90s, 10m or 2h";
  return {expected,
          [&seconds](const Value& value) {
            static const std::map<std::string, double> units{
                {"ms", 1e-3}, {"s", 1}, {"m", 60}, {"min", 60}, {"h", 3600}, {"d", 86400}};
            const auto [amount, unit] = read_quantity(value, expected);
            if (amount <= 0 || !units.contains(unit)) value.reject(expected);
            seconds = amount * units.at(unit);
          },
          [&seconds] {
            const bool minutes = std::fmod(seconds, 60) == 0;
            return Value::scalar(minutes ? fmt::format("{}m", seconds / 60)
                                         : fmt::format("{}s", seconds));
          },
          plain(Form::Kind::text)};
}

Codec verbatim(Value& target, std::string expected) {
  return {std::move(expected), [&target](const Value& value) { target = value; },
          [&target] { return target; }};
}

Codec section(const Fields& fields, const std::string& owner) {
  return {"a section", [=](const Value& value) { read_fields(fields, value, owner); },
          [=] { return write_fields(fields); }, [=] { return form_of(fields); }};
}

Codec switchable(bool& enabled, const Fields& fields, const std::string& owner) {
  return {"true, false or a section",
          [=, &enabled](const Value& value) {
            enabled = true;
            value.is(Value::Kind::scalar) ? flag(enabled).read(value)
                                          : read_fields(fields, value, owner);
          },
          [=, &enabled] { return enabled ? write_fields(fields) : flag(enabled).write(); },
          [=] { return Form{.kind = Form::Kind::switchable, .keys = form_of(fields).keys}; }};
}

Codec choice(std::vector<std::string> names, std::function<void(int)> set,
             std::function<int()> get) {
  return {fmt::format("{}{}", names.size() > 1 ? "one of " : "", fmt::join(names, ", ")),
          [names, set = std::move(set)](const Value& value) {
            if (!value.is(Value::Kind::scalar)) value.reject("a word");
            const auto name = std::ranges::find(names, lower_case(value.text));
            if (name == names.end()) {
              throw BadValue(
                  value, fmt::format("cannot be '{}'{}", value.text, suggest(value.text, names)));
            }
            set(static_cast<int>(name - names.begin()));
          },
          [names, get = std::move(get)] { return Value::scalar(names.at(get())); },
          [names] { return Form{.kind = Form::Kind::choice, .names = names}; }};
}

}  // namespace lockstep
