#include "formats/convnet/neuron.h"

#include <map>

#include "core/text.h"

namespace lockstep::convnet {
namespace {

constexpr const char* choices =
    "ident, logistic, relu, softrelu, abs, tanh[a,b], brelu[a] or linear[a,b]";

Neuron read_neuron(const Value& value) {
  static const std::map<std::string, std::string> plain{{"ident", ""},
                                                        {"logistic", "sigmoid"},
                                                        {"relu", "relu"},
                                                        {"softrelu", "softplus"},
                                                        {"abs", "abs"}};
  const std::string text = lower_case(value.text);
  if (plain.contains(text)) return {plain.at(text)};
  const std::size_t open = text.find('[');
  if (open == std::string::npos || !text.ends_with(']')) value.reject(choices);
  std::vector<double> numbers;
  for (const std::string& piece : split(text.substr(open + 1, text.size() - open - 2), ',')) {
    Value item = value;
    item.text = trimmed(piece);
    number(numbers.emplace_back(), -no_limit).read(item);
    if (numbers.size() > 2) value.reject(choices);
  }
  const std::string_view name = trimmed(std::string_view(text).substr(0, open));
  if (name == "tanh" && numbers.size() == 2) {
    return {"tanh", {{"steepness", numbers[1]}, {"gain", numbers[0]}}};
  }
  if (name == "linear" && numbers.size() == 2) {
    return {"identity", {{"gain", numbers[0]}, {"shift", numbers[1]}}};
  }
  if (name != "brelu" || numbers.size() != 1) value.reject(choices);
  const std::vector ends{0.0, numbers[0]};
  return {"piecewise", {{"x", ends}, {"y", ends}}};
}

}  // namespace

Codec neuron_codec(Neuron& neuron) {
  return {choices, [&neuron](const Value& value) { neuron = read_neuron(value); }, {}};
}

}  // namespace lockstep::convnet
