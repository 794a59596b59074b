#pragma once

#include <concepts>
#include <map>
#include <string>
#include <utility>
#include <vector>

#include "core/shape.h"
#include "core/tensor.h"
#include "core/value.h"
#include "layers/parameter.h"

namespace lockstep {

/// Another system's model in Lockstep's terms.
struct Imported {
  /// As a user would write it, without `model.weights` and `run.dir`. Each layer's `place` is its
  /// line in the other system's file. A solver's missing batch size and length are filled in later.
  Value config = Value::map();
  Tensors tensors{};  ///< In PyTorch's names and layouts; empty if no weights were given.
  std::vector<std::string> notes{};  ///< What the user should know of the result.
  std::vector<std::string> fresh{};  ///< Tensors that the weights file is known to lack.
};

/// The double that was typed: 0.999, and not 0.99900001287.
double as_typed(float amount);

/// A number has the fewest digits that read back as the same float, or the same double.
Value to_value(float amount);
Value to_value(double amount);
Value to_value(bool flag);
Value to_value(const char* text);
Value to_value(const std::string& text);
/// One number if it is square.
Value to_value(const Extent& extent);
inline Value to_value(Value value) { return value; }
Value to_value(std::integral auto amount) { return Value::scalar(std::to_string(amount)); }

template <class T>
Value to_value(const std::vector<T>& items) {
  Value list = Value::list();
  for (const T& item : items) list.items.push_back(to_value(item));
  return list;
}

/// A key of a config, with any value that to_value takes: {"kernel", 3}.
struct Setting {
  template <class T>
  Setting(std::string name, const T& given) : key(std::move(name)), value(to_value(given)) {}

  std::string key;
  Value value;
};

using Settings = std::vector<Setting>;

/// A section whose errors will name `place`, as in "net.cfg:12".
Value to_section(const std::string& place, const Settings& settings);
/// Sets the key at a dotted path, as in {"data.augment.flip", true}, making sections on the way.
void put(Value& root, const std::string& place, const Setting& setting);

/// Builds a config's `model` section a layer at a time, and knows each layer's shape meanwhile.
class ModelBuilder {
 public:
  struct Added {
    std::string name;
    Shape shape;
    std::vector<Parameter> parameters{};  ///< With their full names, as in "conv1.weight".
  };

  ModelBuilder(const std::string& place, const Shape& input);

  /// Adds a layer that reads those named in `from`, or else the last one. `name` is made valid and
  /// unique; if it is empty, it is the type and a number. Settings that are the defaults are left
  /// out. A layer that cannot be built is an InputError that starts with `place`.
  const Added& add(const std::string& place, const std::string& name, const std::string& type,
                   const Settings& settings = {}, std::vector<std::string> from = {});

  /// By the name that `add` gave, or "input".
  const Added& layer(const std::string& name) const { return added_.at(name); }
  const Added& last() const { return layer(last_); }

  /// With `input` and `layers`.
  const Value& model() const { return model_; }

 private:
  std::string free_name(std::string wanted, const std::string& type);

  Value model_;
  std::map<std::string, Added> added_;
  std::map<std::string, int> counts_;
  std::string last_ = "input";
};

}  // namespace lockstep
