#include "formats/caffe/caffe.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <optional>

#include "core/files.h"
#include "core/text.h"
#include "formats/caffe/input.h"
#include "formats/caffe/layers.h"
#include "formats/caffe/solver.h"

namespace lockstep {
namespace caffe {
namespace {

/// The net in a phase, unless its own state or the solver's says otherwise.
std::vector<Entry> layers_of(const Prototxt& file, Phase phase, const State& solvers = {}) {
  State state;
  state.set_phase(phase);
  state.MergeFrom(file.net.state());
  state.MergeFrom(solvers);
  return layers_in(file.net, file.place, state);
}

Prototxt net_at(const std::string& path, const Place& place) {
  if (std::error_code unreadable; !std::filesystem::exists(path, unreadable)) {
    place.refuse("there is no {}; run from the folder that Caffe ran from, where its paths start",
                 printable(path));
  }
  Prototxt file = read_prototxt(path);
  place.expect(!file.is_solver, "it names a solver; expected a net");
  return file;
}

Prototxt net_within(const Net& net, const Place& place) { return {.net = net, .place = place}; }

struct Nets {
  Wiring main;
  std::optional<Wiring> test{};
};

Nets nets_of_solver(const Solver& solver, const Place& place) {
  const std::array given{solver.has_net(), solver.has_net_param(), solver.has_train_net(),
                         solver.has_train_net_param()};
  place.expect(std::ranges::count(given, true) == 1,
               "a solver needs one of 'net', 'train_net', 'net_param' and 'train_net_param'");
  Prototxt file;
  if (solver.has_net()) file = net_at(solver.net(), place.at("net"));
  if (solver.has_train_net()) file = net_at(solver.train_net(), place.at("train_net"));
  if (solver.has_net_param()) file = net_within(solver.net_param(), place.at("net_param"));
  if (solver.has_train_net_param())
    file = net_within(solver.train_net_param(), place.at("train_net_param"));
  Nets nets{{layers_of(file, TRAIN, solver.train_state()), file.place}};
  file.place.expect(nets.main.training(), "a solver's net needs a loss layer");

  if (solver.test_iter().empty()) return nets;
  if (!solver.test_net_param().empty()) {
    file = net_within(solver.test_net_param(0), place.at("test_net_param"));
  } else if (!solver.test_net().empty()) {
    file = net_at(solver.test_net(0), place.at("test_net"));
  } else {
    place.at("test_iter")
        .expect(solver.has_net() || solver.has_net_param(), "'test_iter' needs a 'test_net'");
  }
  nets.test.emplace(
      layers_of(file, TEST, solver.test_state().empty() ? State() : solver.test_state(0)),
      file.place);
  return nets;
}

Nets nets_of(const Prototxt& file) {
  if (file.is_solver) return nets_of_solver(file.solver, file.place);
  const auto any = [](const std::vector<Entry>& entries, bool (*is)(const Layer&)) {
    return std::ranges::any_of(entries, is, &Entry::layer);
  };
  const std::vector<Entry> train = layers_of(file, TRAIN);
  const std::vector<Entry> test = layers_of(file, TEST);
  if (!any(train, is_source) || !any(train, is_loss)) return {{test, file.place}};
  Nets nets{{train, file.place}};
  if (any(test, is_source)) nets.test.emplace(test, file.place);
  // One data layer for both phases is no test set.
  if (nets.test && nets.test->source().place.tree == nets.main.source().place.tree)
    nets.test.reset();
  return nets;
}

/// Caffe's loss over Lockstep's, which is a mean over the batch and the outputs.
double loss_factor(const Step& loss, int outputs, int batch_size) {
  const std::string& type = loss.layer.type();
  if (type == "EuclideanLoss") return outputs / 2.0;
  const Loss& p = loss.layer.loss_param();
  Loss::Divisor divisor = p.normalize() ? Loss::VALID : Loss::BATCH_SIZE;
  if (p.has_normalization()) divisor = p.normalization();
  const int terms = type == "SoftmaxWithLoss" ? 1 : outputs;
  if (divisor != Loss::NONE) return divisor == Loss::BATCH_SIZE ? terms : 1;
  loss.place.at("loss_param")
      .expect(batch_size > 0, "'normalization: NONE' needs a data layer's batch size");
  return static_cast<double>(terms) * batch_size;
}

void check_loss(const Wiring& net, const Step& loss, int outputs, const Intake& intake) {
  const Step& main = net.steps[net.losses[0]];
  const Wire& label = loss.inputs[1];
  const Place place = loss.place.at("bottom", 1);
  place.expect(is_source(net.steps[label.step].layer) && label != net.input,
               "its second 'bottom' must be a data layer's label");
  loss.place.expect(loss.layer.type() == main.layer.type() && label == main.inputs[1],
                    "a model's losses must be of one type, and learn the same label");
  const int axis = loss.layer.softmax_param().axis();
  loss.place.at("softmax_param").expect(axis == 1 || axis == -1, "only axis 1 can be imported");
  const bool one_label = outputs == 1 || loss.layer.type() == "SoftmaxWithLoss";
  place.expect(intake.replaced || (label.step == net.input.step && one_label),
               "its targets are not the label of the input's records; put both in one LMDB with "
               "'lockstep data create', and add data.train=LMDB");
}

Settings convert_losses(const Wiring& net, const Intake& intake, Converter& converter) {
  static const std::map<std::string, std::string> kinds{
      {"SoftmaxWithLoss", "softmax_cross_entropy"},
      {"EuclideanLoss", "mse"},
      {"SigmoidCrossEntropyLoss", "binary_cross_entropy"}};
  std::vector<std::pair<std::string, double>> weights(net.losses.size());
  // The main loss's layer must come last.
  for (std::size_t i = net.losses.size(); i-- > 0;) {
    const Step& loss = net.steps[net.losses[i]];
    if (!kinds.contains(loss.layer.type())) {
      loss.place.at("type").refuse(
          "the type '{}' cannot be imported; expected SoftmaxWithLoss, EuclideanLoss or "
          "SigmoidCrossEntropyLoss",
          printable(loss.layer.type()));
    }
    const ModelBuilder::Added& scored = converter.output(loss.inputs[0], i == 0);
    check_loss(net, loss, scored.shape.channels, intake);
    weights[i] = {scored.name, as_typed(loss_weight(loss.layer)) *
                                   loss_factor(loss, scored.shape.channels, intake.batch_size)};
  }
  const Step& main = net.steps[net.losses[0]];
  Settings model{{"loss", kinds.at(main.layer.type())}};
  if (weights[0].second != 1)
    model.emplace_back("loss_weight", static_cast<float>(weights[0].second));
  std::vector<Value> others;
  for (std::size_t i = weights.size() - 1; i > 0; --i) {
    others.push_back(
        to_section(net.steps[net.losses[i]].place.text(),
                   {{"from", weights[i].first},
                    {"weight", static_cast<float>(weights[i].second / weights[0].second)}}));
  }
  if (!others.empty()) model.emplace_back("auxiliary_losses", others);
  return model;
}

std::vector<std::string> weight_files(const CaffeFiles& files, const Solver& solver) {
  if (!files.weights.empty()) return {files.weights};
  std::vector<std::string> paths;
  for (const std::string& several : solver.weights()) {
    for (const std::string& path : split(several, ',')) paths.emplace_back(trimmed(path));
  }
  return paths;
}

void note_differences(const Wiring& net, const Solver& solver, const Intake& intake,
                      std::vector<std::string>& notes) {
  std::vector<std::string> idle;
  for (const Step& step : net.steps) {
    if (!step.needed && !is_source(step.layer) && !only_watches(step.layer))
      idle.push_back(printable(step.layer.name()));
  }
  if (!idle.empty())
    notes.push_back(fmt::format("Left out, as no output needs them: {}", fmt::join(idle, ", ")));
  const Index batch = Index{intake.batch_size} * solver.iter_size();
  if (net.training() && batch > 0 && intake.train_size % batch != 0) {
    notes.push_back(
        fmt::format("{} do not divide into batches of {}: where Caffe wraps round to the first "
                    "record, Lockstep "
                    "ends each epoch with a batch of {}, so the losses part from step {}",
                    counted(intake.train_size, "record"), batch, intake.train_size % batch,
                    intake.train_size / batch + 1));
  }
  if (solver.test_iter_size() > 1)
    notes.emplace_back("Of the solver's test nets, only the first is evaluated");
}

Imported convert(const CaffeFiles& files) {
  const Prototxt file = read_prototxt(files.prototxt);
  const Solver& solver = file.solver;
  const auto [net, test] = nets_of(file);
  if (test) net.check_tested_as(*test);
  if (!net.training()) net.check_tested_as(net);

  Imported imported;
  Value& config = imported.config;
  const Intake intake = convert_input(net, test ? &*test : nullptr, files, imported);
  if (file.is_solver) {
    convert_solver(solver, file.place, intake.batch_size, config);
  } else if (intake.batch_size > 0) {
    put(config, net.source().place.text(), {"solver.batch_size", intake.batch_size});
  }

  Caffemodel weights(weight_files(files, solver));
  Converter converter(
      net, {intake.shape, intake.vector, solver.iter_size(), solver.clip_gradients() > 0}, weights,
      imported.tensors, imported.fresh);
  Settings model;
  if (net.training()) {
    model = convert_losses(net, intake, converter);
  } else {
    converter.output(net.output, true);
    if (net.steps[net.output.step].layer.type() == "Sigmoid")
      model = {{"loss", "binary_cross_entropy"}};
  }
  converter.write(config);
  const Place& place = net.steps[net.training() ? net.losses[0] : net.output.step].place;
  for (const Setting& setting : model) put(*config.find("model"), place.text(), setting);
  if (weights.given()) imported.notes.push_back(weights.account(net.training()));
  note_differences(net, solver, intake, imported.notes);
  return imported;
}

}  // namespace
}  // namespace caffe

Imported import_caffe(const CaffeFiles& files) { return caffe::convert(files); }

}  // namespace lockstep
