#pragma once

#include <cstdint>
#include <stdexcept>
#include <string>
#include <string_view>
#include <vector>

namespace lockstep {

/// A node of a config, which remembers where the user wrote it.
struct Value {
  enum class Kind : std::uint8_t { none, scalar, list, map };

  Kind kind = Kind::none;
  std::string text{};          ///< Of a scalar.
  std::vector<Value> items{};  ///< Of a list or a map, in the order written.
  std::string key{};           ///< Under which the parent map holds this value.
  std::string place{};         ///< "lenet.yaml:7:32", or the command-line argument.
  bool overridden = false;     ///< It came from the command line.

  static Value scalar(std::string text);
  static Value list(std::vector<Value> items = {});
  static Value map();

  bool is(Kind expected) const { return kind == expected; }

  /// The entry of a map, or null if there is none.
  const Value* find(std::string_view name) const;
  Value* find(std::string_view name);
  Value& set(const std::string& name, Value value);
  void erase(std::string_view name);

  /// Throws a BadValue: "must be EXPECTED, but is ...".
  [[noreturn]] void reject(std::string_view expected) const;
};

/// A complaint about a value, to which the section that reads it adds the key's name.
class BadValue : public std::runtime_error {
 public:
  BadValue(const Value& value, const std::string& complaint)
      : std::runtime_error(complaint), place_(value.place) {}

  const std::string& place() const { return place_; }

 private:
  std::string place_;
};

struct Difference {
  std::string path;  ///< Dotted, as in an override.
  std::string before;
  std::string after;
};

/// Every setting that is not the same in the two trees.
std::vector<Difference> differences(const Value& before, const Value& after);

}  // namespace lockstep
