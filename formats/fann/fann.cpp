#include "formats/fann/fann.h"

#include <algorithm>
#include <array>
#include <cmath>

#include "core/error.h"
#include "core/text.h"
#include "formats/fann/net_file.h"

namespace lockstep::fann {
namespace {

/// A sparse network becomes a dense one, so a small file could ask for any amount of memory.
constexpr Index most_weights = Index{1} << 28;

struct Activation {
  std::string type;
  Settings settings{};
  bool symmetric = false;  ///< FANN halves such an output's error.
  bool saturates = false;  ///< In fp32 it is constant beyond ±20.
  float slope = 1;         ///< Multiplies the steepness.
};

/// In the order of FANN's numbers.
const Activation& activation_of(const Neuron& neuron) {
  using Points = std::vector<float>;
  static const Points steps{-2.646653F,  -2.646653F, -1.4722193F, -0.54930615F,
                            0.54930615F, 1.4722193F, 2.646653F,   2.646653F};
  static const Settings halved{{"gain", 0.5}, {"shift", 0.5}};
  const auto piecewise = [](const Points& x, const Points& y) {
    return Activation{"piecewise", {{"x", x}, {"y", y}}, y.front() < 0, true};
  };
  static const std::array<Activation, 18> all{{
      {"identity"},
      piecewise({0, 0}, {0, 1}),
      piecewise({0, 0}, {-1, 1}),
      {"sigmoid", {}, false, true, 2},
      piecewise(steps, {0, 0.005F, 0.05F, 0.25F, 0.75F, 0.95F, 0.995F, 1}),
      {"tanh", {}, true, true},
      piecewise(steps, {-1, -0.99F, -0.9F, -0.5F, 0.5F, 0.9F, 0.99F, 1}),
      {"gaussian", {}, false, true},
      {"gaussian", {{"gain", 2}, {"shift", -1}}, true, true},
      {"identity", {{"gain", 0}}, false, true},  // FANN's stepwise Gaussian always gives 0.
      {"softsign", halved},
      {"softsign", {}, true},
      piecewise({0, 1}, {0, 1}),
      piecewise({-1, 1}, {-1, 1}),
      {"sin", {}, true},
      {"cos", {}, true},
      {"sin", halved},
      {"cos", halved},
  }};
  return all.at(neuron.activation);
}

/// For a setting that is worked out from the file's six decimals.
float tidy(double amount) {
  return std::stof(fmt::format("{:.6g}", std::clamp(amount, 1e-30, 1e30)));
}

class Translator {
 public:
  explicit Translator(NetFile net)
      : net_(std::move(net)),
        builder_(net_.place, {net_.inputs}),
        columns_(net_.neurons.size(), -1) {}

  Imported translate() && {
    if (net_.input_scaling) scale_inputs(*net_.input_scaling);
    std::string source = builder_.last().name;
    for (int i = 0; i < net_.inputs; ++i) columns_[i] = i;
    for (int layer = 1; layer < net_.layers(); ++layer) {
      const std::string output = add_layer(layer, source);
      if (layer + 1 == net_.layers()) break;
      source = net_.shortcut ? builder_
                                   .add(net_.place, fmt::format("join{}", layer), "concat", {},
                                        {source, output})
                                   .name
                             : output;
    }
    if (net_.output_scaling) descale_outputs(*net_.output_scaling);
    put(result_.config, net_.place, {"model", builder_.model()});
    if (!frozen_.empty()) put(result_.config, net_.place, {"model.freeze", frozen_});
    if (connections_ < weights_) {
      note(fmt::format("{} that the network lacks start at 0, and training changes them too",
                       counted(weights_ - connections_, "connection")));
    }
    write_training();
    return std::move(result_);
  }

 private:
  void note(const std::string& text) { result_.notes.push_back(text); }

  /// Neighbours with one activation and steepness share a linear layer.
  std::string add_layer(int layer, const std::string& source) {
    const int first = net_.starts[layer];
    const int end = net_.starts[layer + 1] - (net_.shortcut ? 0 : 1);
    const int offset = net_.shortcut ? builder_.layer(source).shape.channels : 0;
    std::vector<std::string> parts;
    for (int begin = first, next = first; begin < end; begin = next) {
      const Neuron& model = net_.neurons[begin];
      for (; next < end && net_.neurons[next].activation == model.activation &&
             net_.neurons[next].steepness == model.steepness;
           ++next) {
        columns_[next] = offset + next - first;
      }
      const bool whole = begin == first && next == end;
      const std::string number =
          whole ? std::to_string(layer) : fmt::format("{}_{}", layer, parts.size() + 1);
      add_linear("fc" + number, source, std::span(net_.neurons).subspan(begin, next - begin));
      parts.push_back(add_activation("act" + number, model));
    }
    if (parts.size() == 1) return parts[0];
    return builder_.add(net_.place, fmt::format("act{}", layer), "concat", {}, parts).name;
  }

  void add_linear(const std::string& name, const std::string& source,
                  std::span<const Neuron> neurons) {
    const Index units = std::ssize(neurons);
    const Index width = builder_.layer(source).shape.channels;
    weights_ += units * (width + 1);
    if (weights_ > most_weights) {
      throw InputError("{}: fully connected, the network has more than the limit of {} weights",
                       net_.place, with_commas(most_weights));
    }
    // For a fresh start, FANN draws from ±0.1.
    builder_.add(net_.place, name, "linear",
                 {{"units", units}, {"init", "uniform"}, {"init_std", 0.0577}}, {source});
    Tensor& weight =
        result_.tensors[name + ".weight"] = {{units, width}, std::vector<float>(units * width)};
    Tensor& bias = result_.tensors[name + ".bias"] = {{units}, std::vector<float>(units)};
    for (Index unit = 0; unit < units; ++unit) {
      for (const Connection& connection : neurons[unit].connections) {
        const int column = columns_[connection.source];
        (column < 0 ? bias.values[unit] : weight.values[unit * width + column]) +=
            connection.weight;
        ++connections_;
      }
    }
  }

  std::string add_activation(const std::string& name, const Neuron& neuron) {
    const Activation& activation = activation_of(neuron);
    Settings settings{{"steepness", activation.slope * neuron.steepness}};
    // FANN clamps steepness × sum to ±150 / steepness.
    if (neuron.steepness > (activation.saturates ? 7.5 : 1e-30)) {
      settings.emplace_back("limit", activation.slope * 150 / neuron.steepness);
    }
    settings.insert(settings.end(), activation.settings.begin(), activation.settings.end());
    return builder_.add(net_.place, name, activation.type, settings).name;
  }

  /// A layer that does not learn. `line` gives each channel's weight and bias.
  template <class Line>
  void add_scale(const Scaling& scaling, const std::string& name, Line line) {
    const Index count = builder_.add(scaling.place, name, "scale").shape.channels;
    Tensor& weight = result_.tensors[name + ".weight"] = {{count}, {}};
    Tensor& bias = result_.tensors[name + ".bias"] = {{count}, {}};
    for (Index i = 0; i < count; ++i) {
      const auto [slope, shift] = line(i);
      weight.values.push_back(static_cast<float>(slope));
      bias.values.push_back(static_cast<float>(shift));
    }
    frozen_.push_back(name);
  }

  /// The mean goes first and by itself, or an input far from 0 would lose its digits.
  void scale_inputs(const Scaling& in) {
    add_scale(in, "center_input", [&](Index i) { return std::pair{1, -in.mean[i]}; });
    add_scale(in, "scale_input", [&](Index i) {
      return std::pair{in.factor[i] / in.deviation[i], in.factor[i] + in.new_min[i]};
    });
    note("the model scales its inputs and descales its outputs itself; give it unscaled data");
  }

  void descale_outputs(const Scaling& out) {
    std::vector<double> squares;
    add_scale(out, "descale_output", [&](Index i) {
      const double slope = out.deviation[i] / out.factor[i];
      squares.push_back(slope * slope);
      return std::pair{slope, out.mean[i] - out.deviation[i] - out.new_min[i] * slope};
    });
    const auto [least, most] = std::ranges::minmax(squares);
    if (least != most)
      note("FANN's MSE is of scaled outputs; here those of wider range count for more");
    double sum = 0;
    for (const double square : squares) sum += square;
    if (sum > 0) stretch_ = sum / net_.outputs;
  }

  void write_training() {
    const Training& training = net_.training;
    const auto set = [&](const Setting& setting) { put(result_.config, training.place, setting); };
    const auto outputs =
        std::span(net_.neurons).subspan(net_.starts[net_.layers() - 1], net_.outputs);
    const Index halved = std::ranges::count(
        outputs, true, [](const Neuron& one) { return activation_of(one).symmetric; });
    const bool symmetric = halved == net_.outputs;
    if (halved > 0 && !symmetric)
      note("FANN halves the errors of the symmetric outputs; here all count alike");
    set({"model.loss", "mse"});
    if (symmetric || stretch_ != 1)
      set({"model.loss_weight", tidy((symmetric ? 0.25 : 1) / stretch_)});
    if (training.tanh_error != 0)
      note("training follows the squared error, not FANN's tanh error function");

    // FANN steps by the errors summed over the outputs. Its tanh error doubles a small error.
    const double rate =
        training.rate * net_.outputs * (symmetric ? 1 : 0.5) * (training.tanh_error != 0 ? 2 : 1);
    const bool incremental = training.algorithm == Algorithm::incremental;
    set({"solver.type", training.algorithm == Algorithm::rprop ? "rprop" : "sgd"});
    set({"solver.batch_size", incremental ? "1" : "all"});
    set({"solver.epochs", incremental ? 100 : 1000});
    note("a .net file does not say how long to train; set solver.epochs");
    if (training.algorithm == Algorithm::rprop) {
      // FANN grows the step before its first use, and never shrinks it from below 1e-4.
      set({"solver.lr", tidy(training.delta_zero * training.increase)});
      set({"solver.etas", std::vector{training.decrease, training.increase}});
      set({"solver.step_sizes",
           std::vector{tidy(std::max(training.delta_min, 1e-4 * training.decrease)),
                       tidy(training.delta_max)}});
    } else {
      set({"solver.lr", tidy(rate)});
    }
    if (incremental) {
      set({"solver.momentum", training.momentum});
      set({"data.shuffle", false});
    }
  }

  NetFile net_;
  ModelBuilder builder_;
  Imported result_;
  std::vector<int> columns_;  ///< Each neuron's place in what later layers read; -1 for a bias.
  std::vector<std::string> frozen_;
  Index weights_ = 0;
  Index connections_ = 0;
  double stretch_ = 1;  ///< What descaling multiplies the squared error by.
};

}  // namespace
}  // namespace lockstep::fann

namespace lockstep {

Imported import_fann(const Path& net) { return fann::Translator(fann::read_net(net)).translate(); }

}  // namespace lockstep
