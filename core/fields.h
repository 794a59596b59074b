#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "core/shape.h"
#include "core/value.h"

namespace lockstep {

inline constexpr int no_limit = 2'000'000'000;

/// What a codec takes, as far as a schema can say it.
struct Form {
  enum class Kind : std::uint8_t {
    any,
    whole,
    number,
    flag,
    text,
    choice,
    list,
    section,
    switchable
  };
  struct Key {
    std::string name;
    std::string expected;
    std::string meaning;
    bool required = false;
    Value initial;
    std::shared_ptr<const Form> form;
  };

  Kind kind = Kind::any;
  double least = -no_limit;
  double most = no_limit;
  std::vector<std::string> names{};  ///< Of a choice.
  std::vector<Form> item{};          ///< The one form of a list's items.
  std::vector<Key> keys{};           ///< Of a section.
};

/// Moves one setting between a config and the variable that it was made for.
struct Codec {
  std::string expected;  ///< "a whole number from 1"
  std::function<void(const Value&)> read;
  std::function<Value()> write;  ///< Gives an empty value for a setting that is unset.
  std::function<Form()> form = [] { return Form{}; };
};

struct Field {
  std::string name;
  Codec codec;
  std::string meaning;
  bool required = false;
};

/// The keys of one section. The same table parses it, writes it back as resolved, and documents
/// it; a default is whatever the variable holds beforehand.
using Fields = std::vector<Field>;

Field required(std::string name, Codec codec, std::string meaning);
Field optional(std::string name, Codec codec, std::string meaning);

/// An empty value counts as a map.
void expect_map(const Value& section, std::string_view owner);
/// Refuses unknown and missing keys. `owner` names the section in errors.
void read_fields(const Fields& fields, const Value& section, std::string_view owner);
/// Reads one key alone, such as a `type` that decides which others there are.
void read_field(const Field& field, const Value& section, std::string_view owner);
Value write_fields(const Fields& fields);
/// A Markdown table of the keys.
std::string document_fields(const Fields& fields);
Form form_of(const Fields& fields);

/// A variable that starts below `least` counts as unset until it is read.
Codec integer(int& target, int least, int most = no_limit);
Codec integer(Index& target, Index least);
Codec number(double& target, double least, double most = no_limit);
Codec flag(bool& target);
Codec text(std::string& target);
/// One number for both directions, or [height, width].
Codec extent(Extent& target, int least, int most);
/// A positive time such as 90s, 10m or 1.5h, held in seconds.
Codec duration(double& seconds);
/// Keeps the value for a reader that needs more than a table.
Codec verbatim(Value& target, std::string expected);
Codec section(const Fields& fields, const std::string& owner);
/// A section that turns something on. `true` stands for its defaults.
Codec switchable(bool& enabled, const Fields& fields, const std::string& owner);
/// One of `names`, in any letter case.
Codec choice(std::vector<std::string> names, std::function<void(int)> set,
             std::function<int()> get);

/// `names` follow the order of the enumerators.
template <class Enum>
Codec choice(Enum& target, std::vector<std::string> names) {
  return choice(
      std::move(names), [&target](int index) { target = static_cast<Enum>(index); },
      [&target] { return static_cast<int>(target); });
}

inline Fields operator+(Fields first, const Fields& second) {
  first.insert(first.end(), second.begin(), second.end());
  return first;
}

/// A list, or a single item without brackets. `item` makes the codec of one element.
template <class T, class MakeCodec>
Codec list(std::vector<T>& target, MakeCodec item) {
  T example{};
  return {"a list, each " + item(example).expected,
          [&target, item](const Value& value) {
            const std::vector<Value> items =
                value.is(Value::Kind::list) ? value.items : std::vector{value};
            if (items.empty()) value.reject("a list of one or more");
            target.assign(items.size(), T{});
            for (std::size_t i = 0; i < items.size(); ++i) item(target[i]).read(items[i]);
          },
          [&target, item] {
            Value value = target.empty() ? Value{} : Value::list();
            for (T& element : target) value.items.push_back(item(element).write());
            return value;
          },
          [item] {
            T any{};
            return Form{.kind = Form::Kind::list, .item = {item(any).form()}};
          }};
}

/// Other YAML readers take 1e-05 for a string, but not 1.0e-05.
std::string format_number(double amount);

/// A leading number and the unit after it, in lower case: "10m", "5 epochs".
struct Quantity {
  double amount = 0;
  std::string unit;
};

/// Rejects a value that does not start with a finite number as not being `expected`.
Quantity read_quantity(const Value& value, std::string_view expected);

}  // namespace lockstep
