#include "formats/convnet/parameters.h"

#include <algorithm>
#include <array>

#include "core/error.h"
#include "core/text.h"
#include "formats/ini.h"

namespace lockstep::convnet {

ParameterFile::ParameterFile(Path path) : path_(std::move(path)) {
  if (!given()) return;
  for (const Value& section : read_ini(path_)) {
    if (const auto [first, added] = sections_.emplace(section.key, section); !added) {
      throw InputError("{}: [{}] is already at {}; merge the two", section.place,
                       printable(section.key), first->second.place);
    }
  }
}

void ParameterFile::read(const Value& layer, const Fields& fields) {
  const auto section = sections_.extract(layer.key);
  if (!section) {
    throw InputError("{}: [{}]: it needs '{}' from a section of the parameter file; {}",
                     layer.place, printable(layer.key), fields[0].name,
                     given() ? "add one to " + path_.string() : "give that with --params");
  }
  read_ini_fields(fields, section.mapped());
}

void ParameterFile::read_rates(const Value& layer, const std::vector<std::string>& parts) {
  if (!given()) return;
  const auto found = sections_.find(layer.key);
  const Value section = found == sections_.end() ? layer : found->second;
  std::vector<double> rates, momenta, decays;
  Rule bias{parts[0] + ".bias", section.place};
  const auto amount = [](double& one) { return number(one, 0); };
  const auto share = [](double& one) { return number(one, 0, 1); };
  read(layer,
       {required("epsW", list(rates, amount), ""), required("epsB", amount(bias.rate), ""),
        required("momW", list(momenta, share), ""), required("momB", share(bias.momentum), ""),
        required("wc", list(decays, amount), "")});
  expect_one_each(section, "epsW", rates.size(), parts.size());
  expect_one_each(section, "momW", momenta.size(), parts.size());
  expect_one_each(section, "wc", decays.size(), parts.size());
  for (std::size_t i = 0; i < parts.size(); ++i) {
    rules_.push_back({parts[i] + ".weight", section.place, rates[i], momenta[i], decays[i]});
  }
  rules_.push_back(bias);
}

void ParameterFile::write_solver(Imported& imported, const std::string& place) const {
  if (!sections_.empty()) {
    const Value& stray = sections_.begin()->second;
    throw InputError(
        "{}: [{}]: no layer of that name takes parameters; remove it, or give the "
        "layer file that goes with this one",
        stray.place, printable(stray.key));
  }
  // The solver's own values are the first that are not 0, and the rest are multiples of them.
  const auto first = [&](double Rule::* amount, double otherwise) {
    const auto rule =
        std::ranges::find_if(rules_, [&](const Rule& one) { return one.*amount > 0; });
    return rule == rules_.end() ? otherwise : *rule.*amount;
  };
  const double rate = first(&Rule::rate, 0.001);
  const double momentum = first(&Rule::momentum, given() ? 0 : 0.9);
  const double decay = first(&Rule::decay, 0);

  std::vector<Value> groups;
  std::map<std::array<double, 3>, std::size_t> positions;
  for (const Rule& rule : rules_) {
    Settings settings{{"match", Value::list()}};
    if (rule.rate != rate) settings.emplace_back("lr_mult", static_cast<float>(rule.rate / rate));
    if (rule.decay != decay)
      settings.emplace_back("decay_mult", static_cast<float>(rule.decay / decay));
    if (rule.momentum != momentum) settings.emplace_back("momentum", rule.momentum);
    if (settings.size() == 1) continue;
    const auto [position, added] =
        positions.emplace(std::array{rule.rate, rule.decay, rule.momentum}, groups.size());
    if (added) groups.push_back(to_section(rule.place, settings));
    groups[position->second].find("match")->items.push_back(to_value(rule.tensor));
  }
  // The batch and the length are the defaults of cuda-convnet's command line.
  Settings solver{{"type", "sgd"},        {"batch_size", 128},    {"epochs", 500},
                  {"lr", rate},           {"momentum", momentum}, {"rate_in_momentum", true},
                  {"weight_decay", decay}};
  if (!groups.empty()) solver.emplace_back("parameters", groups);
  put(imported.config, place, {"solver", to_section(place, solver)});
  if (!given())
    imported.notes.emplace_back(
        "without --params, the solver's rate and momentum are only placeholders");
}

void expect_one_each(const Value& section, std::string_view key, std::size_t values,
                     std::size_t inputs) {
  if (values == inputs) return;
  throw InputError("{}: [{}]: '{}' has {}, but the layer has {}; give one for each", section.place,
                   printable(section.key), key, counted(static_cast<Index>(values), "value"),
                   counted(static_cast<Index>(inputs), "input"));
}

}  // namespace lockstep::convnet
