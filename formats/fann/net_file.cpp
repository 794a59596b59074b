#include "formats/fann/net_file.h"

#include <algorithm>
#include <cctype>
#include <charconv>
#include <cmath>
#include <map>

#include "core/error.h"
#include "core/fields.h"
#include "core/text.h"

namespace lockstep::fann {
namespace {

/// Reads the numbers of one `key=...` line in turn.
class Line {
 public:
  Line(std::string place, std::string key, std::string_view text)
      : place_(std::move(place)), key_(std::move(key)), rest_(text) {}

  const std::string& place() const { return place_; }

  [[noreturn]] void refuse(std::string_view why) const {
    throw InputError("{}: {}: {}", place_, key_, why);
  }

  template <class Number>
  Number next(double least = -1e38, double most = 1e38) {
    rest_ = trimmed(rest_);
    double amount = 0;
    const auto [end, error] = std::from_chars(rest_.data(), rest_.data() + rest_.size(), amount);
    if (error != std::errc() || !std::isfinite(amount)) unexpected("a finite number");
    if (amount < least || amount > most ||
        (std::integral<Number> && amount != std::floor(amount))) {
      unexpected(fmt::format("a {}number from {} to {}", std::integral<Number> ? "whole " : "",
                             least, most));
    }
    rest_.remove_prefix(end - rest_.data());
    return static_cast<Number>(amount);
  }

  void pass(char sign) {
    rest_ = trimmed(rest_);
    if (!rest_.starts_with(sign)) unexpected(fmt::format("'{}'", sign));
    rest_.remove_prefix(1);
  }

  void end() const {
    if (!trimmed(rest_).empty()) unexpected("the end of the line, by the counts before it");
  }

 private:
  [[noreturn]] void unexpected(std::string_view expected) const {
    if (rest_.empty())
      refuse(fmt::format("expected {}, but the line ends; is the file cut short?", expected));
    refuse(fmt::format("expected {}, but found '{}'", expected,
                       printable(trimmed(rest_).substr(0, 30))));
  }

  std::string place_;
  std::string key_;
  std::string_view rest_;
};

/// The lines of a file by key. Each is taken once.
class Lines {
 public:
  explicit Lines(const Path& path) : path_(path.string()), text_(read_lines(path)) {
    bool versioned = false;
    for (std::size_t i = 0; i < text_.size(); ++i) {
      std::string& text = text_[i];
      text.resize(trimmed(std::string_view(text).substr(0, text.find('#'))).size());
      if (text.empty()) continue;
      const std::string place = fmt::format("{}:{}", path_, i + 1);
      if (std::exchange(versioned, true)) {
        add(place, text);
      } else {
        check_version(place, text);
      }
    }
    if (!versioned) throw InputError("{}: it is empty; expected a network from fann_save", path_);
  }

  bool has(const std::string& key) const { return lines_.contains(key); }

  Line take(const std::string& key) {
    auto line = lines_.extract(key);
    if (!line)
      throw InputError("{}:{}: it ends without '{}'; is the file cut short?", path_, text_.size(),
                       key);
    return std::move(line.mapped());
  }

  template <class Number>
  Number single(const std::string& key, double least, double most = 1e38) {
    Line line = take(key);
    const auto amount = line.next<Number>(least, most);
    line.end();
    return amount;
  }

  /// What may be left concerns only cascade training, quickprop, and when to stop.
  void finish() const {
    for (const auto& [key, line] : lines_) {
      if (!key.starts_with("cascade_") && !key.starts_with("quickprop_") &&
          key != "train_stop_function" && key != "bit_fail_limit") {
        line.refuse("FANN 2.2 would not read this key here; remove it");
      }
    }
  }

 private:
  static void check_version(const std::string& place, const std::string& text) {
    const std::string version = lower_case(text);
    if (version == "fann_flo_2.1" || version == "fann_flo_2.0") return;
    if (version.starts_with("fann_fix_")) {
      throw InputError(
          "{}: it is a fixed-point network, whose integer arithmetic cannot be "
          "imported; save it with fann_save, not fann_save_to_fixed",
          place);
    }
    throw InputError("{}: expected FANN_FLO_2.1 or FANN_FLO_2.0, but found '{}'; {}", place,
                     printable(text.substr(0, 30)),
                     version.starts_with("fann_") ? "load it in FANN 2.2 and save it again"
                                                  : "give a network that fann_save wrote");
  }

  void add(const std::string& place, std::string& text) {
    const std::size_t sign = text.find('=');
    if (sign == std::string::npos) {
      throw InputError("{}: expected key=value, but found '{}'; is the file cut short?", place,
                       printable(text.substr(0, 30)));
    }
    // FANN prints in the program's locale, and has a space after every comma of its own.
    for (std::size_t at = text.find(',', sign); at != std::string::npos;
         at = text.find(',', at + 1)) {
      if (std::isdigit(static_cast<unsigned char>(text[at + 1])) != 0) text[at] = '.';
    }
    const std::string key = printable(lower_case(text.substr(0, text.find_first_of(" \t(="))));
    const auto [entry, added] =
        lines_.try_emplace(key, place, key, std::string_view(text).substr(sign + 1));
    if (!added)
      throw InputError("{}: '{}' is already set, at {}", place, key, entry->second.place());
  }

  std::string path_;
  std::vector<std::string> text_;
  std::map<std::string, Line> lines_;
};

Training read_training(Lines& lines) {
  Line line = lines.take("training_algorithm");
  const int algorithm = line.next<int>(0, 4);
  line.end();
  if (algorithm > 2) {
    line.refuse(fmt::format("Lockstep has no {}; set it to 2, for iRPROP-, which changes no output",
                            algorithm == 3 ? "quickprop" : "SARPROP"));
  }
  return {.algorithm = static_cast<Algorithm>(algorithm),
          .tanh_error = lines.single<int>("train_error_function", 0, 1),
          .rate = lines.single<double>("learning_rate", 0),
          .momentum = lines.single<double>("learning_momentum", 0),
          .increase = lines.single<double>("rprop_increase_factor", 0),
          .decrease = lines.single<double>("rprop_decrease_factor", 0),
          .delta_min = lines.single<double>("rprop_delta_min", 0),
          .delta_max = lines.single<double>("rprop_delta_max", 0),
          .delta_zero = lines.single<double>("rprop_delta_zero", 0),
          .place = line.place()};
}

void read_sizes(Lines& lines, NetFile& net) {
  const int layers = lines.single<int>("num_layers", 2, 10'000);
  Line line = lines.take("layer_sizes");
  const int bias = net.shortcut ? 0 : 1;  // A shortcut network has one bias, among its inputs.
  net.starts = {0};
  for (int layer = 0; layer < layers; ++layer) {
    const int start = net.starts.back();
    net.starts.push_back(start + line.next<int>(layer == 0 ? 2 : 1 + bias, no_limit - start));
  }
  line.end();
  net.inputs = net.starts[1] - 1;
  net.outputs = net.starts[layers] - net.starts[layers - 1] - bias;
}

Scaling read_scaling(Lines& lines, const std::string& side, int count) {
  Scaling scaling;
  const auto read = [&](const std::string& what, std::vector<double>& values, bool divides) {
    Line line = lines.take(fmt::format("scale_{}_{}", what, side));
    while (std::ssize(values) < count) {
      values.push_back(line.next<float>());
      if (divides && values.back() == 0) {
        line.refuse(
            fmt::format("number {} is 0, by which FANN would divide; set it to 1", values.size()));
      }
    }
    line.end();
    scaling.place = line.place();
  };
  read("deviation", scaling.deviation, side == "in");
  read("new_min", scaling.new_min, false);
  read("factor", scaling.factor, side == "out");
  read("mean", scaling.mean, false);
  return scaling;
}

/// Where `dense`, FANN ignores the sources that the file gives, so they must be the ones it takes.
void read_connections(Line& line, Neuron& neuron, int count, int first, int end, bool dense) {
  for (int i = 0; i < count; ++i) {
    line.pass('(');
    const int source = line.next<int>(first, end - 1);
    if (dense && source != first + i) {
      line.refuse(fmt::format("with connection_rate=1, expected neuron {} next, but found {}",
                              first + i, source));
    }
    line.pass(',');
    neuron.connections.push_back({source, line.next<float>()});
    line.pass(')');
  }
}

void read_neurons(Lines& lines, NetFile& net) {
  const bool dense = lines.single<float>("connection_rate", 0) >= 1;
  Line neurons = lines.take("neurons");
  Line connections = lines.take("connections");
  net.place = neurons.place();
  for (int layer = 0; layer < net.layers(); ++layer) {
    const int start = net.starts[layer];
    const int first = net.shortcut || layer == 0 ? 0 : net.starts[layer - 1];
    for (int index = start; index < net.starts[layer + 1]; ++index) {
      const bool bias = !net.shortcut && index + 1 == net.starts[layer + 1];
      Neuron& neuron = net.neurons.emplace_back();
      neurons.pass('(');
      const int count =
          layer == 0 || bias ? neurons.next<int>(0, 0) : neurons.next<int>(1, no_limit);
      neurons.pass(',');
      neuron.activation = neurons.next<int>(0, 17);
      neurons.pass(',');
      neuron.steepness = neurons.next<float>(0);  // Below 0, FANN's clamp turns inside out.
      neurons.pass(')');
      read_connections(connections, neuron, count, first, start, dense);
    }
  }
  neurons.end();
  connections.end();
}

}  // namespace

NetFile read_net(const Path& path) {
  Lines lines(path);
  NetFile net;
  net.shortcut = lines.single<int>("network_type", 0, 1) == 1;
  net.training = read_training(lines);
  read_sizes(lines, net);
  if (lines.has("scale_included") && lines.single<int>("scale_included", 0, 1) == 1) {
    net.input_scaling = read_scaling(lines, "in", net.inputs);
    net.output_scaling = read_scaling(lines, "out", net.outputs);
  }
  read_neurons(lines, net);
  lines.finish();
  return net;
}

}  // namespace lockstep::fann
