#include "formats/convnet/convnet.h"

#include <map>

#include "core/error.h"
#include "core/text.h"
#include "formats/convnet/input.h"
#include "formats/convnet/neuron.h"
#include "formats/convnet/parameters.h"
#include "formats/ini.h"

namespace lockstep::convnet {
namespace {

class Translator {
 public:
  Translator(const std::string& place, const Shape& input, ParameterFile& parameters)
      : builder_(place, input), parameters_(parameters) {}

  void translate(const Value& section) {
    using Reader = std::string (Translator::*)();
    static const std::map<std::string, Reader> readers{
        {"data", &Translator::data},       {"fc", &Translator::weighted},
        {"conv", &Translator::weighted},   {"local", &Translator::weighted},
        {"pool", &Translator::pool},       {"rnorm", &Translator::norm},
        {"cmrnorm", &Translator::norm},    {"neuron", &Translator::neuron},
        {"eltsum", &Translator::sum},      {"softmax", &Translator::softmax},
        {"cost.logreg", &Translator::cost}};
    section_ = &section;
    if (outputs_.contains(section.key)) refuse("an earlier layer has this name; rename one");
    const Value* type = peek(section, "type");
    if (type == nullptr)
      refuse("it has no 'type'; give the layer file first, and the other with --params");
    type_ = lower_case(type->text);
    if (!readers.contains(type_)) {
      refuse(
          fmt::format("type '{}' cannot be imported; data, conv, local, fc, pool, rnorm, cmrnorm, "
                      "neuron, eltsum, softmax and cost.logreg can",
                      printable(type->text)));
    }
    neuron_ = {};
    std::string output = (this->*readers.at(type_))();
    if (!neuron_.type.empty()) {
      output = add(type_ == "neuron" ? "" : "_neuron", neuron_.type, neuron_.settings, {output});
    }
    outputs_[section.key] = output;
  }

  Value finish() const {
    if (scored_.empty()) refuse("the file ends without a cost.logreg; add one");
    if (scored_ != builder_.last().name) refuse("layers follow the softmax; remove them");
    Value model = builder_.model();
    put(model, model.place, {"loss", "softmax_cross_entropy"});
    if (coefficient_ != 1) put(model, model.place, {"loss_weight", coefficient_});
    return model;
  }

 private:
  [[noreturn]] void refuse(std::string_view why) const {
    throw InputError("{}: [{}]: {}", section_->place, printable(section_->key), why);
  }

  std::string add(const std::string& suffix, const std::string& type, const Settings& settings,
                  const std::vector<std::string>& from) {
    return builder_.add(section_->place, section_->key + suffix, type, settings, from).name;
  }

  /// Reads the keys of a layer that has inputs, and gives those by their names in the model.
  std::vector<std::string> read(const Fields& own, bool single) {
    std::vector<std::string> inputs;
    const Field neuron{"neuron", neuron_codec(neuron_), "", type_ == "neuron"};
    read_ini_fields(
        own + ignored({"type"}) + Fields{required("inputs", list(inputs, text), ""), neuron},
        *section_);
    if (single && inputs.size() != 1)
      refuse(fmt::format("it takes one input, but has {}", inputs.size()));
    for (std::string& input : inputs) {
      if (!outputs_.contains(input))
        refuse(fmt::format("its input '{}' is not an earlier layer", printable(input)));
      input = outputs_.at(input);
      if (input.empty() && type_ != "cost.logreg")
        refuse("only cost.logreg may read the labels or a cost");
    }
    return inputs;
  }

  /// The side of a picture that must have so many channels.
  int side_of(const std::string& input, int channels) const {
    const Shape& shape = builder_.layer(input).shape;
    if (shape.channels != channels) {
      refuse(fmt::format("it has channels={}, but its input is {}, which cannot be reshaped",
                         channels, to_string(shape)));
    }
    return shape.extent.width;
  }

  std::string expect_side(const std::string& layer, Index side) const {
    const int made = builder_.layer(layer).shape.extent.width;
    if (made == side) return layer;
    refuse(
        fmt::format("it has {} windows across, but only {} can be imported; check them against "
                    "the input's size, which imgSize=N in the data layer gives",
                    side, made));
  }

  static Index windows(Index room, int stride) { return (room + stride - 1) / stride + 1; }

  std::string data() {
    int index = 0;
    read_ini_fields(ignored({"type", "imgSize", "channels"}) +
                        Fields{required("dataIdx", integer(index, 0, 1), "")},
                    *section_);
    return index == 0 ? "input" : "";
  }

  /// Each input has weights of its own, and the products are added.
  std::string weighted() {
    std::map<std::string, std::vector<int>> sizes;
    std::vector<double> spreads;
    double bias = 0;
    int units = 0;
    const auto each = [&](const std::string& key, int least, bool needed) {
      return Field{key, list(sizes[key], [least](int& one) { return integer(one, least, 32'767); }),
                   "", needed};
    };
    Fields fields{optional("initW", list(spreads, [](double& one) { return number(one, 0); }), ""),
                  optional("initB", number(bias, -no_limit), ""),
                  only_off("weightSource", "layers cannot share weights"),
                  only_off("initWFunc", "it is Python; give starting weights in model.weights"),
                  only_off("initBFunc", "it is Python; give starting weights in model.weights")};
    std::string shared = "1";
    fields =
        fields +
        (type_ == "fc"
             ? Fields{required("outputs", integer(units, 1), "")}
             : ignored({"partialSum", "filterChannels"}) +
                   Fields{each("channels", 1, true), each("filters", 1, true),
                          each("filterSize", 1, true), each("padding", 0, false),
                          each("stride", 1, false), each("groups", 1, false),
                          optional("sharedBiases", text(shared), ""),
                          only_off("randSparse", "Lockstep's groups take neighbouring channels")});
    const std::vector<std::string> inputs = read(fields, false);
    if (type_ == "conv" && is_off(shared))
      refuse("a bias for each position cannot be imported; set sharedBiases=1");
    if (spreads.empty()) spreads.assign(inputs.size(), 0.01);
    expect_one_each(*section_, "initW", spreads.size(), inputs.size());
    for (auto& [key, values] : sizes) {
      if (values.empty()) values.assign(inputs.size(), key == "padding" ? 0 : 1);
      expect_one_each(*section_, key, values.size(), inputs.size());
    }

    std::vector<std::string> parts;
    for (std::size_t i = 0; i < inputs.size(); ++i) {
      const std::string suffix = i == 0 ? "" : fmt::format("_{}", i);
      const Settings start{{"bias", i == 0},
                           {"init", "normal"},
                           {"init_std", spreads[i]},
                           {"bias_init", i == 0 ? bias : 0}};
      const auto size = [&](const char* key) { return sizes.at(key)[i]; };
      parts.push_back(type_ == "fc"
                          ? add(suffix, "linear", joined({{"units", units}}, start), {inputs[i]})
                          : filters(suffix, inputs[i], size, start));
    }
    parameters_.read_rates(*section_, parts);
    return parts.size() == 1 ? parts[0] : add("_sum", "add", {}, parts);
  }

  static Settings joined(Settings first, const Settings& second) {
    first.insert(first.end(), second.begin(), second.end());
    return first;
  }

  std::string filters(const std::string& suffix, const std::string& input,
                      const std::function<int(const char*)>& size, const Settings& start) {
    const Index room =
        side_of(input, size("channels")) + Index{2} * size("padding") - size("filterSize");
    if (room < 0)
      refuse(
          "its filter is larger than its input; imgSize=N in the data layer gives the input's "
          "size");
    Settings settings{{"channels", size("filters") * size("groups")},
                      {"kernel", size("filterSize")},
                      {"stride", size("stride")},
                      {"padding", size("padding")}};
    if (size("stride") > 1) settings.emplace_back("ceil_mode", true);
    if (size("groups") > 1) {
      if (type_ == "local") refuse("a local layer with groups cannot be imported");
      settings.emplace_back("groups", size("groups"));
    }
    return expect_side(add(suffix, type_, joined(settings, start), {input}),
                       windows(room, size("stride")));
  }

  std::string pool() {
    int kind = 0, channels = 0, size = 0, start = 0, stride = 0, outputs = 0;
    const std::string input = read(
        {required("pool", choice(kind, {"max", "avg"}), ""),
         required("channels", integer(channels, 1), ""), required("sizeX", integer(size, 1), ""),
         required("stride", integer(stride, 1), ""), optional("start", integer(start, -128, 0), ""),
         optional("outputsX", integer(outputs, 0), "")},
        true)[0];
    const Index side = side_of(input, channels);
    if (size > side)
      refuse(
          "its window is larger than its input; imgSize=N in the data layer gives the input's "
          "size");
    const Index wanted = outputs > 0 ? outputs : windows(side - start - size, stride);
    // Lockstep pads both sides, so with a start or a given count it may have to round down.
    const bool down =
        (start < 0 || outputs > 0) && wanted == (side - Index{2} * start - size) / stride + 1;
    Settings settings{
        {"kernel", size}, {"stride", stride}, {"padding", -start}, {"ceil_mode", !down}};
    if (kind == 1) settings.emplace_back("count_include_pad", false);
    return expect_side(add("", kind == 0 ? "max_pool" : "avg_pool", settings, {input}), wanted);
  }

  std::string norm() {
    int channels = 0, size = 0;
    double scale = 0, power = 0;
    const std::string input = read(
        {required("channels", integer(channels, 1), ""), required("size", integer(size, 1), ""),
         only_off("blocked", "Lockstep's windows slide over the channels")},
        true)[0];
    side_of(input, channels);
    parameters_.read(*section_, {required("scale", number(scale, 0), ""),
                                 required("pow", number(power, 0), "")});
    Settings settings{{"size", size}, {"alpha", scale}, {"beta", power}};
    if (type_ == "rnorm") settings.emplace_back("within_channel", true);
    return add("", "lrn", settings, {input});
  }

  std::string neuron() { return read({}, true)[0]; }

  std::string sum() {
    std::vector<double> gains;
    std::vector<std::string> inputs = read(
        {optional("coeffs", list(gains, [](double& one) { return number(one, -no_limit); }), "")},
        false);
    if (gains.empty()) gains.assign(inputs.size(), 1);
    expect_one_each(*section_, "coeffs", gains.size(), inputs.size());
    for (std::size_t i = 0; i < inputs.size(); ++i) {
      if (gains[i] != 1)
        inputs[i] = add(fmt::format("_{}", i), "identity", {{"gain", gains[i]}}, {inputs[i]});
    }
    return inputs.size() == 1 ? inputs[0] : add("", "add", {}, inputs);
  }

  std::string softmax() {
    const std::string input = read({}, true)[0];
    if (!builder_.layer(input).shape.flat())
      refuse("expected one score per class; put an fc layer before it");
    return softmax_ = add("", "softmax", {}, {input});
  }

  std::string cost() {
    const std::vector<std::string> inputs = read({}, false);
    if (!scored_.empty()) refuse("only one cost can be imported");
    if (softmax_.empty() || inputs != std::vector<std::string>{"", softmax_} ||
        !neuron_.type.empty()) {
      refuse("expected the labels and the last softmax as its inputs, and no neuron");
    }
    if (parameters_.given())
      parameters_.read(*section_, {required("coeff", number(coefficient_, 0), "")});
    scored_ = softmax_;
    return "";
  }

  ModelBuilder builder_;
  ParameterFile& parameters_;
  std::map<std::string, std::string> outputs_;  ///< By section; empty for the labels and the cost.
  std::string softmax_;
  std::string scored_;
  double coefficient_ = 1;

  const Value* section_ = nullptr;
  std::string type_;
  Neuron neuron_;
};

}  // namespace
}  // namespace lockstep::convnet

namespace lockstep {

Imported import_convnet(const Path& layers, const Path& parameters, const Path& weights) {
  if (!weights.empty()) {
    throw InputError(
        "{}: a cuda-convnet checkpoint is a Python pickle, which can run code as it loads, so "
        "it is not read; save its weights as safetensors (see docs/import/convnet.md) and give "
        "them as "
        "model.weights=FILE",
        weights.string());
  }
  const std::vector<Value> sections = read_ini(layers);
  const std::string& place = sections[0].place;
  convnet::ParameterFile file(parameters);
  Imported imported;
  const Shape input = convnet::input_of(sections, imported.notes);
  convnet::Translator translator(place, input, file);
  for (const Value& section : sections) translator.translate(section);
  put(imported.config, place, {"model", translator.finish()});
  if (input.channels == 3) put(imported.config, place, {"data.channel_order", "rgb"});
  put(imported.config, place, {"data.normalize.mean_of_train", true});
  imported.notes.emplace_back(
      "the mean picture is that of data.train; a model made without one subtracts none");
  file.write_solver(imported, place);
  return imported;
}

}  // namespace lockstep
