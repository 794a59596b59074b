#include "formats/darknet/activation.h"

#include <map>

namespace lockstep::darknet {
namespace {

struct Activation {
  std::string type;
  Settings settings{};
  double leak = 0;  ///< So much of the input is added, which keeps a piecewise's ends rising.
};

const std::map<std::string, Activation>& activations() {
  using Points = std::vector<double>;
  static const std::map<std::string, Activation> all{
      {"linear", {}},
      {"logistic", {"sigmoid"}},
      {"loggy", {"tanh", {{"steepness", 0.5}}}},
      {"tanh", {"tanh"}},
      {"relu", {"relu"}},
      {"leaky", {"leaky_relu", {{"negative_slope", 0.1}}}},
      {"relie", {"leaky_relu", {{"negative_slope", 0.01}}}},
      {"ramp", {"leaky_relu", {{"negative_slope", 1.0F / 11}, {"gain", 1.1}}}},
      {"elu", {"elu"}},
      {"selu", {"elu", {{"alpha", 1.6732}, {"gain", 1.0507}}}},
      {"hardtan", {"identity", {{"limit", 1}}}},
      {"lhtan", {"piecewise", {{"x", Points{0, 1}}, {"y", Points{0, 0.999}}}, 0.001}},
      {"plse", {"piecewise", {{"x", Points{-4, 4}}, {"y", Points{0.04, 0.96}}}, 0.01}},
  };
  return all;
}

}  // namespace

Field activation_field(std::string& activation) {
  std::vector<std::string> names;
  for (const auto& known : activations()) names.push_back(known.first);
  const auto set = [names, &activation](int index) { activation = names[index]; };
  return optional("activation", choice(names, set, {}), "");
}

std::string add_activation(ModelBuilder& builder, const std::string& place, const std::string& name,
                           const std::string& activation, const std::string& from) {
  const auto& [type, settings, leak] = activations().at(activation);
  if (type.empty()) return from;
  if (leak == 0) return builder.add(place, name, type, settings, {from}).name;
  const std::string bent = builder.add(place, name + "_middle", type, settings, {from}).name;
  const std::string line =
      builder.add(place, name + "_leak", "identity", {{"gain", leak}}, {from}).name;
  return builder.add(place, name, "add", {}, {bent, line}).name;
}

}  // namespace lockstep::darknet
