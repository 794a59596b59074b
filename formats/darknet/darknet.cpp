#include "formats/darknet/darknet.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <optional>

#include "core/error.h"
#include "core/text.h"
#include "formats/darknet/activation.h"
#include "formats/darknet/network.h"
#include "formats/ini.h"

namespace lockstep::darknet {
namespace {

void convolutional(Network& net) {
  int filters = 1, size = 1, stride = 1, groups = 1, pad = 0, padding = 0, normalize = 0,
      flipped = 0;
  std::string activation = "logistic";
  net.read({optional("filters", integer(filters, 1), ""), optional("size", integer(size, 1), ""),
            optional("stride", integer(stride, 1), ""), optional("groups", integer(groups, 1), ""),
            optional("pad", integer(pad, 0), ""), optional("padding", integer(padding, 0), ""),
            optional("batch_normalize", integer(normalize, 0), ""),
            optional("flipped", integer(flipped, 0), ""), activation_field(activation),
            only_off("binary", "Lockstep has no binary weights"),
            only_off("xnor", "Lockstep has no binary weights")});
  if (pad != 0) padding = size / 2;
  if (size == 1 && (stride > 1 || padding > 0)) {
    net.note(
        "without cuDNN, Darknet misreads the input of a 1x1 convolution that has a stride or "
        "padding; this is the true convolution");
  }
  if (flipped != 0 && groups > 1)
    net.refuse("Darknet cannot read flipped weights in groups either");
  const Network::Added& layer = net.add("conv", "conv",
                                        {{"channels", filters},
                                         {"kernel", size},
                                         {"stride", stride},
                                         {"padding", padding},
                                         {"groups", groups},
                                         {"bias", normalize == 0},
                                         {"init", "kaiming_normal"}});
  net.complete(layer, normalize != 0, flipped != 0, activation);
}

void connected(Network& net) {
  int units = 1, normalize = 0;
  std::string activation = "logistic";
  net.read({optional("output", integer(units, 1), ""),
            optional("batch_normalize", integer(normalize, 0), ""), activation_field(activation)});
  // Darknet draws from ±sqrt(2 / inputs).
  const auto spread =
      static_cast<float>(std::sqrt(2.0 / 3 / static_cast<double>(net.shape().size())));
  const Network::Added& layer = net.add(
      "fc", "linear",
      {{"units", units}, {"bias", normalize == 0}, {"init", "uniform"}, {"init_std", spread}});
  net.complete(layer, normalize != 0, net.transposes(), activation);
}

void maxpool(Network& net) {
  int stride = 1, size = 0, padding = -1;
  net.read({optional("stride", integer(stride, 1), ""), optional("size", integer(size, 1), ""),
            optional("padding", integer(padding, 0), "")});
  if (size == 0) size = stride;
  if (padding < 0) padding = size - 1;  // Of both sides together.
  Settings settings{{"kernel", size}, {"stride", stride}, {"padding", padding / 2}};
  if (padding % 2 != 0) settings.emplace_back("padding_end", padding / 2 + 1);
  net.add("pool", "max_pool", settings);
}

void avgpool(Network& net) {
  net.read({});
  net.add("pool", "global_avg_pool");
}

void dropout(Network& net) {
  double probability = 0.5;
  net.read({optional("probability", number(probability, 0, 1), "")});
  net.add("drop", "dropout", {{"p", probability}});
}

void lone_activation(Network& net) {
  std::string name = "linear";
  net.read({activation_field(name)});
  net.activate(name);
}

void shortcut(Network& net) {
  int from = 0;
  double alpha = 1, beta = 1;
  std::string activation = "linear";
  net.read({required("from", integer(from, -no_limit), ""), activation_field(activation),
            optional("alpha", number(alpha, -no_limit), ""),
            optional("beta", number(beta, -no_limit), "")});
  std::vector inputs{net.current, net.earlier(from)};
  const Shape own = net.shape();
  const Shape other = net.shape_of(inputs[1]);
  if (alpha != 1 && other.channels < own.channels) {
    net.refuse(
        "alpha would scale only the channels that its inputs share, which cannot be imported");
  }
  if (alpha != 1) inputs[0] = net.add("alpha", "identity", {{"gain", alpha}}, {inputs[0]}).name;
  if (beta != 1) inputs[1] = net.add("beta", "identity", {{"gain", beta}}, {inputs[1]}).name;
  net.add("shortcut", "add", own == other ? Settings{} : Settings{{"fit", true}}, inputs);
  net.activate(activation);
}

void route(Network& net) {
  std::vector<int> numbers;
  net.read(
      {required("layers", list(numbers, [](int& one) { return integer(one, -no_limit); }), "")});
  std::vector<std::string> inputs(numbers.size());
  std::ranges::transform(numbers, inputs.begin(), [&](int number) { return net.earlier(number); });
  net.current = inputs.size() == 1 ? inputs[0] : net.add("route", "concat", {}, inputs).name;
}

void softmax(Network& net) {
  int groups = 1, noloss = 0;
  double temperature = 1;
  net.read({optional("groups", integer(groups, 1), ""), optional("noloss", integer(noloss, 0), ""),
            optional("temperature", number(temperature, 1e-6), ""),
            only_off("tree", "Lockstep has no softmax over a hierarchy of classes"),
            only_off("spatial", "Lockstep's softmax gives one distribution per sample")});
  if (groups > 1 || !net.shape().flat()) {
    net.refuse(fmt::format("expected one score per class and groups=1, but it has {} and groups={}",
                           to_string(net.shape()), groups));
  }
  if (temperature != 1) net.add("temperature", "identity", {{"steepness", 1 / temperature}});
  net.add("softmax", "softmax");
  net.loss.type = "softmax_cross_entropy";
  net.loss.unit = temperature;  // Darknet's gradient is not divided by it.
  net.loss.weight = noloss != 0 ? 0 : net.loss.unit;
}

void logistic(Network& net) {
  net.read({});
  net.add("logistic", "sigmoid");
  net.loss.type = "binary_cross_entropy";
  net.loss.weight = net.loss.unit = static_cast<double>(net.shape().size());
}

/// It adds scale × (output - truth) to the gradient, which [softmax] and [logistic] pass on as
/// is.
void cost(Network& net) {
  double scale = 1;
  int type = 0;
  net.read({optional("type", choice(type, {"sse"}), ""), optional("scale", number(scale, 0), "")});
  if (net.loss.type.empty()) {
    net.loss.type = "mse";
    net.loss.unit = static_cast<double>(net.shape().size()) / 2;
  } else if (net.loss.weight != 0) {
    net.note(
        "[cost] adds its gradient to that of the layer before it, so model.loss_weight is "
        "raised");
  }
  net.loss.weight += scale * net.loss.unit;
}

void translate(const Value& section, Network& net) {
  using Reader = void (*)(Network&);
  static const std::map<std::string, Reader> readers{{"convolutional", convolutional},
                                                     {"conv", convolutional},
                                                     {"connected", connected},
                                                     {"conn", connected},
                                                     {"maxpool", maxpool},
                                                     {"max", maxpool},
                                                     {"avgpool", avgpool},
                                                     {"avg", avgpool},
                                                     {"softmax", softmax},
                                                     {"soft", softmax},
                                                     {"dropout", dropout},
                                                     {"shortcut", shortcut},
                                                     {"route", route},
                                                     {"activation", lone_activation},
                                                     {"logistic", logistic},
                                                     {"cost", cost}};
  net.begin(section);
  const auto reader = readers.find(lower_case(section.key));
  if (reader == readers.end()) {
    net.refuse(
        "it cannot be imported; only a classifier's layers can: a first crop, convolutional, "
        "connected, maxpool, avgpool, dropout, shortcut, route, activation, softmax, logistic "
        "and cost");
  }
  if (!net.loss.type.empty() && reader->second != cost) {
    net.refuse("it follows the loss, which must come last; remove one of them");
  }
  reader->second(net);
  net.end();
}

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
  darknet::Network network(recipe, net.place, file ? &*file : nullptr);
  if (crops) network.end();  // It has a number too.
  for (const Value& section : layers) darknet::translate(section, network);
  Imported imported = std::move(network).finish(net.place);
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
