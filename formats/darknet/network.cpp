#include "formats/darknet/network.h"

#include <algorithm>

#include "core/error.h"
#include "core/text.h"
#include "formats/darknet/activation.h"
#include "formats/ini.h"

namespace lockstep::darknet {

Imported Network::finish(const std::string& place) && {
  if (!shape().flat()) {
    refuse(
        fmt::format("the network ends with a map of {}, so it is not a classifier; end it with "
                    "[avgpool] or [connected]",
                    to_string(shape())));
  }
  if (loss.type.empty()) {
    note("no [softmax] or [cost] follows, so model.loss is mse, which leaves outputs as they are");
    loss = {"mse", 1};
  }
  const auto set = [&](const Setting& setting) { put(result_.config, place, setting); };
  set({"model.input", *builder_.model().find("input")});
  if (normalizes_) {
    set({"model.defaults.batch_norm.eps", result_.tensors.empty() ? 1e-5 : cpu_eps});
    set({"model.defaults.batch_norm.momentum", recipe_.norm_momentum()});
    if (!result_.tensors.empty()) {
      result_.notes.emplace_back(
          "batch norm divides as in Darknet on a CPU; for weights that were "
          "trained on a GPU, import with model.defaults.batch_norm.eps=1e-5");
    }
  }
  set({"model.layers", *builder_.model().find("layers")});
  set({"model.loss", loss.type});
  if (loss.weight != 1) set({"model.loss_weight", loss.weight});
  recipe_.write_data(result_);
  recipe_.write_solver(result_);
  if (recipe_.decays_weights_alone() && learns_) {
    groups_.push_back(to_section(place, {{"match", "*.bias"}, {"decay_mult", 0}}));
    if (normalizes_)
      groups_.push_back(to_section(place, {{"type", "batch_norm"}, {"decay_mult", 0}}));
  }
  if (!groups_.empty()) set({"solver.parameters", groups_});
  return std::move(result_);
}

void Network::refuse(std::string_view why) const {
  throw InputError("{}: [{}]: {}", section_->place, printable(section_->key), why);
}

void Network::note(std::string_view text) {
  result_.notes.push_back(fmt::format("{}: {}", section_->place, text));
}

std::string Network::named(const char* stem) const {
  return stem + std::to_string(outputs_.size());
}

void Network::read(const Fields& own) {
  rate_scale_ = 1;
  dontload_ = 0;
  Fields common{
      optional("learning_rate", number(rate_scale_, 0), ""),
      optional("dontload", integer(dontload_, 0), ""),
      only_off("stopbackward", "remove it, and name the layers up to here in model.freeze")};
  for (const char* key :
       {"onlyforward", "truth", "smooth", "numload", "dontloadscales", "dontsave"}) {
    common.push_back(only_off(key, "Lockstep has no counterpart"));
  }
  read_ini_fields(own + common, *section_);
}

const Network::Added& Network::add(const char* stem, const std::string& type,
                                   const Settings& settings, std::vector<std::string> from) {
  if (from.empty()) from = {current};
  const Added& added = builder_.add(section_->place, named(stem), type, settings, from);
  current = added.name;
  return added;
}

void Network::activate(const std::string& activation) {
  current = add_activation(builder_, section_->place, named("act"), activation, current);
}

const std::string& Network::earlier(int number) const {
  const Index index = number < 0 ? std::ssize(outputs_) + number : number;
  if (index < 0 || index >= std::ssize(outputs_)) {
    refuse(fmt::format("it is layer {}, so {} is not an earlier layer", outputs_.size(), number));
  }
  return outputs_[index];
}

void Network::load(const Added& layer, const std::string& tensor, bool transposed) {
  if (weights_ == nullptr) return;
  const Parameter& parameter =
      *std::ranges::find(layer.parameters, layer.name + "." + tensor, &Parameter::name);
  if (dontload_ != 0) {
    result_.fresh.push_back(parameter.name);
  } else {
    result_.tensors[parameter.name] = weights_->take(parameter, section_->place, transposed);
  }
}

void Network::complete(const Added& layer, bool normalize, bool transposed,
                       const std::string& activation) {
  const Added& biased = normalize ? add("bn", "batch_norm") : layer;
  const bool connected = layer.name.starts_with("fc");
  load(biased, "bias");
  if (connected) load(layer, "weight", transposed);
  if (normalize) {
    for (const char* tensor : {"weight", "running_mean", "running_var"}) load(biased, tensor);
  }
  if (!connected) load(layer, "weight", transposed);
  if (rate_scale_ != 1) {
    const auto match = normalize ? std::vector{layer.name, biased.name} : std::vector{layer.name};
    groups_.push_back(to_section(section_->place, {{"match", match}, {"lr_mult", rate_scale_}}));
  }
  learns_ = true;
  normalizes_ |= normalize;
  activate(activation);
}

}  // namespace lockstep::darknet
