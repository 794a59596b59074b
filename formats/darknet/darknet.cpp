#include "formats/darknet/darknet.h"

#include <cmath>
#include <map>
#include <optional>

#include "core/error.h"
#include "core/text.h"
#include "formats/darknet/activation.h"
#include "formats/darknet/recipe.h"
#include "formats/darknet/weights.h"
#include "formats/ini.h"

namespace lockstep::darknet {
namespace {

using Added = ModelBuilder::Added;

/// Turns the sections after [net] into layers, named by Darknet's numbers, and reads their weights.
class Translator {
 public:
  Translator(const Recipe& recipe, const std::string& place, WeightsFile* weights)
      : recipe_(recipe), builder_(place, recipe.input()), weights_(weights) {}

  /// The recipe has read a [crop], but it has a number.
  void skip() { outputs_.emplace_back("input"); }

  void translate(const Value& section) {
    using Reader = void (Translator::*)();
    static const std::map<std::string, Reader> readers{
        {"convolutional", &Translator::convolutional},
        {"conv", &Translator::convolutional},
        {"connected", &Translator::connected},
        {"conn", &Translator::connected},
        {"maxpool", &Translator::maxpool},
        {"max", &Translator::maxpool},
        {"avgpool", &Translator::avgpool},
        {"avg", &Translator::avgpool},
        {"softmax", &Translator::softmax},
        {"soft", &Translator::softmax},
        {"dropout", &Translator::dropout},
        {"shortcut", &Translator::shortcut},
        {"route", &Translator::route},
        {"activation", &Translator::activation},
        {"logistic", &Translator::logistic},
        {"cost", &Translator::cost}};
    section_ = &section;
    const auto reader = readers.find(lower_case(section.key));
    if (reader == readers.end()) {
      refuse(
          "it cannot be imported; only a classifier's layers can: a first crop, convolutional, "
          "connected, maxpool, avgpool, dropout, shortcut, route, activation, softmax, logistic "
          "and cost");
    }
    if (!loss_.empty() && reader->second != &Translator::cost) {
      refuse("it follows the loss, which must come last; remove one of them");
    }
    (this->*reader->second)();
    outputs_.push_back(current_);
  }

  Imported finish(const std::string& place) && {
    if (!shape().flat()) {
      refuse(
          fmt::format("the network ends with a map of {}, so it is not a classifier; end it with "
                      "[avgpool] or [connected]",
                      to_string(shape())));
    }
    if (loss_.empty()) note("no [softmax] or [cost] follows, so check model.loss before training");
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
    if (!loss_.empty()) set({"model.loss", loss_});
    if (!loss_.empty() && loss_weight_ != 1) set({"model.loss_weight", loss_weight_});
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

 private:
  [[noreturn]] void refuse(std::string_view why) const {
    throw InputError("{}: [{}]: {}", section_->place, printable(section_->key), why);
  }

  void note(std::string_view text) {
    result_.notes.push_back(fmt::format("{}: {}", section_->place, text));
  }
  const Shape& shape() const { return builder_.layer(current_).shape; }
  std::string named(const char* stem) const { return stem + std::to_string(outputs_.size()); }

  /// Reads the section's own keys, and those that any layer takes.
  void read(const Fields& own) {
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

  const Added& add(const char* stem, const std::string& type, const Settings& settings = {},
                   std::vector<std::string> from = {}) {
    if (from.empty()) from = {current_};
    const Added& added = builder_.add(section_->place, named(stem), type, settings, from);
    current_ = added.name;
    return added;
  }

  void activate(const std::string& activation) {
    current_ = add_activation(builder_, section_->place, named("act"), activation, current_);
  }

  /// By its number, or counting back from this one.
  const std::string& earlier(int number) const {
    const Index index = number < 0 ? std::ssize(outputs_) + number : number;
    if (index < 0 || index >= std::ssize(outputs_)) {
      refuse(fmt::format("it is layer {}, so {} is not an earlier layer", outputs_.size(), number));
    }
    return outputs_[index];
  }

  void load(const Added& layer, const std::string& tensor, bool transposed = false) {
    if (weights_ == nullptr) return;
    const Parameter& parameter =
        *std::ranges::find(layer.parameters, layer.name + "." + tensor, &Parameter::name);
    if (dontload_ != 0) {
      result_.fresh.push_back(parameter.name);
    } else {
      result_.tensors[parameter.name] = weights_->take(parameter, section_->place, transposed);
    }
  }

  /// Adds what follows a convolutional or connected layer, and loads the weights of it all.
  void complete(const Added& layer, bool normalize, bool transposed,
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

  void convolutional() {
    int filters = 1, size = 1, stride = 1, groups = 1, pad = 0, padding = 0, normalize = 0,
        flipped = 0;
    std::string activation = "logistic";
    read({optional("filters", integer(filters, 1), ""), optional("size", integer(size, 1), ""),
          optional("stride", integer(stride, 1), ""), optional("groups", integer(groups, 1), ""),
          optional("pad", integer(pad, 0), ""), optional("padding", integer(padding, 0), ""),
          optional("batch_normalize", integer(normalize, 0), ""),
          optional("flipped", integer(flipped, 0), ""), activation_field(activation),
          only_off("binary", "Lockstep has no binary weights"),
          only_off("xnor", "Lockstep has no binary weights")});
    if (pad != 0) padding = size / 2;
    if (size == 1 && (stride > 1 || padding > 0)) {
      note(
          "without cuDNN, Darknet misreads the input of a 1x1 convolution that has a stride or "
          "padding; this is the true convolution");
    }
    if (flipped != 0 && groups > 1) refuse("Darknet cannot read flipped weights in groups either");
    const Added& layer = add("conv", "conv",
                             {{"channels", filters},
                              {"kernel", size},
                              {"stride", stride},
                              {"padding", padding},
                              {"groups", groups},
                              {"bias", normalize == 0},
                              {"init", "kaiming_normal"}});
    complete(layer, normalize != 0, flipped != 0, activation);
  }

  void connected() {
    int units = 1, normalize = 0;
    std::string activation = "logistic";
    read({optional("output", integer(units, 1), ""),
          optional("batch_normalize", integer(normalize, 0), ""), activation_field(activation)});
    // Darknet draws from ±sqrt(2 / inputs).
    const auto spread =
        static_cast<float>(std::sqrt(2.0 / 3 / static_cast<double>(shape().size())));
    const Added& layer = add(
        "fc", "linear",
        {{"units", units}, {"bias", normalize == 0}, {"init", "uniform"}, {"init_std", spread}});
    complete(layer, normalize != 0, weights_ != nullptr && weights_->transposes(), activation);
  }

  void maxpool() {
    int stride = 1, size = 0, padding = -1;
    read({optional("stride", integer(stride, 1), ""), optional("size", integer(size, 1), ""),
          optional("padding", integer(padding, 0), "")});
    if (size == 0) size = stride;
    if (padding < 0) padding = size - 1;  // Of both sides together.
    Settings settings{{"kernel", size}, {"stride", stride}, {"padding", padding / 2}};
    if (padding % 2 != 0) settings.emplace_back("padding_end", padding / 2 + 1);
    add("pool", "max_pool", settings);
  }

  void avgpool() {
    read({});
    add("pool", "global_avg_pool");
  }

  void dropout() {
    double probability = 0.5;
    read({optional("probability", number(probability, 0, 1), "")});
    add("drop", "dropout", {{"p", probability}});
  }

  void activation() {
    std::string name = "linear";
    read({activation_field(name)});
    activate(name);
  }

  void shortcut() {
    int from = 0;
    double alpha = 1, beta = 1;
    std::string activation = "linear";
    read({required("from", integer(from, -no_limit), ""), activation_field(activation),
          optional("alpha", number(alpha, -no_limit), ""),
          optional("beta", number(beta, -no_limit), "")});
    std::vector inputs{current_, earlier(from)};
    const Shape own = shape();
    const Shape other = builder_.layer(inputs[1]).shape;
    if (alpha != 1 && other.channels < own.channels) {
      refuse("alpha would scale only the channels that its inputs share, which cannot be imported");
    }
    if (alpha != 1) inputs[0] = add("alpha", "identity", {{"gain", alpha}}, {inputs[0]}).name;
    if (beta != 1) inputs[1] = add("beta", "identity", {{"gain", beta}}, {inputs[1]}).name;
    add("shortcut", "add", own == other ? Settings{} : Settings{{"fit", true}}, inputs);
    activate(activation);
  }

  void route() {
    std::vector<int> numbers;
    read({required("layers", list(numbers, [](int& one) { return integer(one, -no_limit); }), "")});
    std::vector<std::string> inputs(numbers.size());
    std::ranges::transform(numbers, inputs.begin(), [&](int number) { return earlier(number); });
    current_ = inputs.size() == 1 ? inputs[0] : add("route", "concat", {}, inputs).name;
  }

  void softmax() {
    int groups = 1, noloss = 0;
    double temperature = 1;
    read({optional("groups", integer(groups, 1), ""), optional("noloss", integer(noloss, 0), ""),
          optional("temperature", number(temperature, 1e-6), ""),
          only_off("tree", "Lockstep has no softmax over a hierarchy of classes"),
          only_off("spatial", "Lockstep's softmax gives one distribution per sample")});
    if (groups > 1 || !shape().flat()) {
      refuse(fmt::format("expected one score per class and groups=1, but it has {} and groups={}",
                         to_string(shape()), groups));
    }
    if (temperature != 1) add("temperature", "identity", {{"steepness", 1 / temperature}});
    add("softmax", "softmax");
    loss_ = "softmax_cross_entropy";
    unit_weight_ = temperature;  // Darknet's gradient is not divided by it.
    loss_weight_ = noloss != 0 ? 0 : unit_weight_;
  }

  void logistic() {
    read({});
    add("logistic", "sigmoid");
    loss_ = "binary_cross_entropy";
    loss_weight_ = unit_weight_ = static_cast<double>(shape().size());
  }

  /// It adds scale × (output - truth) to the gradient, which [softmax] and [logistic] pass on as
  /// is.
  void cost() {
    double scale = 1;
    int type = 0;
    read({optional("type", choice(type, {"sse"}), ""), optional("scale", number(scale, 0), "")});
    if (loss_.empty()) {
      loss_ = "mse";
      unit_weight_ = static_cast<double>(shape().size()) / 2;
    } else if (loss_weight_ != 0) {
      note(
          "[cost] adds its gradient to that of the layer before it, so model.loss_weight is "
          "raised");
    }
    loss_weight_ += scale * unit_weight_;
  }

  const Recipe& recipe_;
  ModelBuilder builder_;
  WeightsFile* weights_;
  Imported result_;
  std::vector<std::string> outputs_;  ///< The layer that gives each section's output.
  std::vector<Value> groups_;         ///< For solver.parameters.
  std::string current_ = "input";
  bool learns_ = false;
  bool normalizes_ = false;
  std::string loss_;
  double loss_weight_ = 0;
  double unit_weight_ = 0;  ///< The loss_weight at which the gradient is output - truth.

  const Value* section_ = nullptr;
  double rate_scale_ = 1;
  int dontload_ = 0;
};

}  // namespace
}  // namespace lockstep::darknet

namespace lockstep {

Imported import_darknet(const Path& cfg, const Path& weights) {
  const std::vector<Value> sections = read_ini(cfg);
  const Value& net = sections[0];
  if (lower_case(net.key) != "net" && lower_case(net.key) != "network") {
    throw InputError("{}: a Darknet cfg starts with [net], but this has [{}]", net.place,
                     printable(net.key));
  }
  darknet::Recipe recipe(net);
  const bool crops = sections.size() > 1 && lower_case(sections[1].key) == "crop";
  if (crops) recipe.read_crop(sections[1]);
  const auto layers = std::span(sections).subspan(crops ? 2 : 1);
  if (layers.empty())
    throw InputError("{}: no layers follow [{}]", sections.back().place, sections.back().key);

  std::optional<darknet::WeightsFile> file;
  if (!weights.empty()) file.emplace(weights);
  darknet::Translator translator(recipe, net.place, file ? &*file : nullptr);
  if (crops) translator.skip();
  for (const Value& section : layers) translator.translate(section);
  Imported imported = std::move(translator).finish(net.place);
  if (file) file->finish(cfg);
  if (file && file->pictures_seen() > 0) {
    imported.notes.push_back(
        fmt::format("{}: it has seen {} pictures; training starts the schedule afresh, "
                    "as Darknet's -clear does",
                    weights.string(), file->pictures_seen()));
  }
  return imported;
}

}  // namespace lockstep
