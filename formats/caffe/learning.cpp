#include "formats/caffe/learning.h"

#include <algorithm>
#include <cmath>

#include "core/text.h"

namespace lockstep::caffe {
namespace {

Settings drawn(const char* kind, double mean, double deviation) {
  return {{"init", kind},
          {"init_mean", static_cast<float>(mean)},
          {"init_std", static_cast<float>(deviation)}};
}

Settings unknown(bool fresh, const Filler& filler, const Place& place, const char* expected) {
  if (!fresh) return {};
  place.refuse("the filler '{}{}' cannot be imported here; expected {}, or weights for the layer",
               filler.sparse() >= 0 ? "sparse " : "", printable(filler.type()), expected);
}

}  // namespace

Settings Filling::weight(const Filler& filler, const Place& place, const std::vector<Index>& dims,
                         Index inputs) const {
  const std::string& type = filler.type();
  if (type == "constant") {
    return filler.value() == 0 ? Settings{{"init", "zeros"}} : drawn("normal", filler.value(), 0);
  }
  if (type == "gaussian" && filler.sparse() < 0)
    return drawn("normal", filler.mean(), filler.std());
  if (type == "uniform") {
    const double low = as_typed(filler.min());
    const double high = as_typed(filler.max());
    return drawn("uniform", (low + high) / 2, (high - low) / std::sqrt(12.0));
  }
  const bool xavier = type == "xavier";
  if (!xavier && type != "msra") {
    return unknown(fresh, filler, place, "constant, gaussian, uniform, xavier or msra");
  }
  double count = 1;
  for (const Index size : dims) count *= static_cast<double>(size);
  const double in = count / static_cast<double>(dims[0]);
  const double out = count / static_cast<double>(dims[1]);
  const double fan = std::array{in, out, (in + out) / 2}.at(filler.variance_norm());
  if (fan == static_cast<double>(inputs))
    return {{"init", xavier ? "lecun_uniform" : "kaiming_normal"}};
  return drawn(xavier ? "uniform" : "normal", 0, std::sqrt((xavier ? 1 : 2) / fan));
}

Settings Filling::bias(const Filler& filler, const Place& place) const {
  if (filler.type() == "constant") return {{"bias_init", filler.value()}};
  if (filler.type() == "gaussian" && filler.sparse() < 0) {
    return {{"bias_init", filler.mean()}, {"bias_init_std", filler.std()}};
  }
  return unknown(fresh, filler, place, "constant or gaussian");
}

float Filling::constant(const Filler& filler, const Place& place) const {
  if (filler.type() == "constant") return filler.value();
  unknown(fresh, filler, place, "constant");
  return 1;
}

void Filling::zero(const Filler& filler, const Place& place) const {
  if (constant(filler, place) != 0) unknown(fresh, filler, place, "a value of 0");
}

const Multipliers& multipliers(const Layer& layer, int blob) {
  return blob < layer.param_size() ? layer.param(blob) : Multipliers::default_instance();
}

void Rates::add(const Entry& entry, const std::string& layer,
                const std::vector<std::string>& tensors) {
  const int count = static_cast<int>(tensors.size());
  if (entry.layer.param_size() > count) {
    entry.place.at("param", count)
        .refuse("it has {}, but multipliers for {}", counted(count, "blob"),
                entry.layer.param_size());
  }
  int still = 0;
  for (int i = 0; i < count; ++i) {
    const Multipliers& own = multipliers(entry.layer, i);
    if (!own.name().empty() && !shared_.insert(own.name()).second) {
      entry.place.at("param", i)
          .refuse("it shares '{}' with an earlier layer, and shared weights cannot be imported",
                  printable(own.name()));
    }
    if (const bool sound = own.lr_mult() >= 0 && own.decay_mult() >= 0; !sound) {
      entry.place.at("param", i).refuse("a multiplier must be a number from 0");
    }
    still += own.lr_mult() == 0 ? 1 : 0;
  }
  if (still == count) {
    freeze(layer);
    return;
  }
  for (int i = 0; i < count; ++i) {
    const Multipliers& own = multipliers(entry.layer, i);
    if (own.lr_mult() == 0) {
      hold(entry, tensors[i]);
      continue;
    }
    Group& group = groups_[{own.lr_mult(), own.decay_mult()}];
    if (group.place.empty()) group.place = entry.place.at("param", i).text();
    group.tensors.push_back(tensors[i]);
  }
}

void Rates::hold(const Entry& entry, const std::string& tensor) {
  // Caffe works out no gradient for it, so its norm would differ.
  if (clips_) {
    entry.place.refuse(
        "with 'clip_gradients', all of a layer's tensors must learn, or none; '{}' does not",
        tensor);
  }
  groups_.try_emplace({0, 1}, Group{entry.place.text(), {}})
      .first->second.tensors.push_back(tensor);
}

void Rates::write(Value& config, const std::string& place) const {
  if (!frozen_.empty()) put(config, place, {"model.freeze", frozen_});
  Value list = Value::list();
  for (const auto& [rates, group] : groups_) {
    if (rates == std::pair{1.0F, 1.0F}) continue;
    std::vector<std::string> patterns = group.tensors;
    for (const std::string kind : {".weight", ".bias"}) {
      const auto of_kind = [&](const std::string& name) { return name.ends_with(kind); };
      const auto has_kind = [&](const auto& any) {
        return std::ranges::any_of(any.second.tensors, of_kind);
      };
      if (std::ranges::count_if(groups_, has_kind) == 1 && std::erase_if(patterns, of_kind) > 0) {
        patterns.push_back("*" + kind);
      }
    }
    Settings settings{{"match", patterns}};
    if (rates.first != 1) settings.emplace_back("lr_mult", rates.first);
    if (rates.second != 1) settings.emplace_back("decay_mult", rates.second);
    list.items.push_back(to_section(group.place, settings));
  }
  if (!list.items.empty()) put(config, place, {"solver.parameters", list});
}

}  // namespace lockstep::caffe
