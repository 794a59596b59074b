#include "formats/caffe/wiring.h"

#include <algorithm>
#include <map>
#include <ranges>
#include <set>

#include "core/text.h"

namespace lockstep::caffe {
namespace {

/// All that decides what a layer computes from given weights.
std::string essence(Layer layer) {
  layer.clear_include();
  layer.clear_exclude();
  layer.clear_phase();
  layer.clear_param();
  layer.clear_bottom();
  layer.clear_top();
  const auto unfill = [](auto& settings) {
    settings.clear_weight_filler();
    settings.clear_bias_filler();
  };
  unfill(*layer.mutable_convolution_param());
  unfill(*layer.mutable_inner_product_param());
  layer.mutable_scale_param()->clear_filler();
  layer.mutable_scale_param()->clear_bias_filler();
  layer.mutable_batch_norm_param()->clear_use_global_stats();
  layer.mutable_batch_norm_param()->clear_moving_average_fraction();
  return layer.SerializeAsString();
}

/// Numbers the steps so that two have the same number if they compute the same when testing.
std::vector<int> identify(const Wiring& net, std::map<std::string, int>& known) {
  std::vector<int> numbers;
  for (const Step& step : net.steps) {
    std::string key = is_source(step.layer) ? "" : essence(step.layer);
    for (const Wire& wire : step.inputs) key += fmt::format(",{}", numbers[wire.step]);
    const bool passes = step.layer.type() == "Dropout" && step.inputs.size() == 1;
    numbers.push_back(passes ? numbers[step.inputs[0].step]
                             : known.try_emplace(key, known.size()).first->second);
  }
  return numbers;
}

void check_role(const Entry& entry) {
  const Layer& layer = entry.layer;
  if (layer.bottom().empty() != is_source(layer)) {
    entry.place.refuse("a layer of type '{}' {} 'bottom'", printable(layer.type()),
                       is_source(layer) ? "takes no" : "needs a");
  }
  if (!is_loss(layer) && std::ranges::count(layer.loss_weight(), 0.0F) < layer.loss_weight_size()) {
    entry.place.at("loss_weight").refuse("only a loss layer's 'loss_weight' can be imported");
  }
}

}  // namespace

bool is_loss(const Layer& layer) { return layer.type().ends_with("Loss"); }
bool is_source(const Layer& layer) {
  return layer.type() == "Input" || layer.type().ends_with("Data");
}

bool only_watches(const Layer& layer) {
  return layer.type() == "Accuracy" || layer.type() == "Silence" || is_loss(layer);
}

float loss_weight(const Layer& layer) {
  return layer.loss_weight().empty() ? static_cast<float>(is_loss(layer)) : layer.loss_weight(0);
}

Wiring::Wiring(const std::vector<Entry>& entries, const Place& net) {
  connect(entries);
  check_overwrites();
  find_output(net);
  trace_back();
}

void Wiring::connect(const std::vector<Entry>& entries) {
  std::map<std::string, Wire> blobs;
  for (const Entry& entry : entries) {
    const Layer& layer = entry.layer;
    Step step{entry};
    for (int i = 0; i < layer.bottom_size(); ++i) {
      const auto blob = blobs.find(layer.bottom(i));
      if (blob == blobs.end()) {
        const auto names = std::views::keys(blobs);
        entry.place.at("bottom", i)
            .refuse("no earlier layer has the top '{}'{}", printable(layer.bottom(i)),
                    printable(suggest(layer.bottom(i), {names.begin(), names.end()})));
      }
      step.inputs.push_back(blob->second);
    }
    check_role(entry);
    const bool splits = layer.type() == "Split";
    for (int i = 0; i < layer.top_size(); ++i) {
      const bool in_place = i < layer.bottom_size() && layer.bottom(i) == layer.top(i);
      if (!in_place && blobs.contains(layer.top(i))) {
        entry.place.at("top", i).refuse("an earlier layer has the top '{}' too",
                                        printable(layer.top(i)));
      }
      blobs[layer.top(i)] = splits ? step.inputs[0] : Wire{static_cast<int>(steps.size()), i};
    }
    if (!splits) steps.push_back(std::move(step));
  }
}

/// Split and Flatten share their bottom's memory, so work in place on one blob changes the others.
void Wiring::check_overwrites() const {
  std::vector<int> memory;  // For each step, the first one whose top holds the same values.
  std::map<int, const Step*> overwriters;
  for (const Step& step : steps) {
    const Layer& layer = step.layer;
    for (const Wire& wire : step.inputs) {
      const auto found = overwriters.find(memory[wire.step]);
      if (wire.top > 0 || found == overwriters.end()) continue;
      step.place.refuse(
          "'{}' has changed its input in place, under another name; give that layer a top of its "
          "own",
          printable(found->second->layer.name()));
    }
    const bool shares =
        layer.type() == "Flatten" || (layer.type() == "Concat" && step.inputs.size() == 1);
    memory.push_back(shares ? memory[step.inputs[0].step] : static_cast<int>(memory.size()));
    if (!shares && !step.inputs.empty() && layer.top_size() > 0 &&
        layer.top(0) == layer.bottom(0) && step.inputs[0].top == 0) {
      overwriters[memory[step.inputs[0].step]] = &step;
    }
  }
}

void Wiring::find_output(const Place& net) {
  std::vector<bool> read(steps.size());
  for (int i = static_cast<int>(steps.size()) - 1; i >= 0; --i) {
    const Step& step = steps[i];
    if (loss_weight(step.layer) != 0) {
      step.place.at("loss_weight")
          .expect(loss_weight(step.layer) > 0, "'loss_weight' must be a number from 0");
      step.place.expect(step.inputs.size() == 2,
                        "it needs two 'bottom': the output, and the label");
      losses.push_back(i);
    }
    if (step.layer.type() == "Accuracy" || is_loss(step.layer)) continue;
    for (const Wire& wire : step.inputs) read[wire.step] = true;
  }
  std::ranges::stable_sort(losses, std::greater(),
                           [&](int i) { return loss_weight(steps[i].layer); });
  if (training()) {
    output = steps[losses[0]].inputs[0];
    return;
  }
  for (int i = 0; i < std::ssize(steps); ++i) {
    if (read[i] || is_source(steps[i].layer) || only_watches(steps[i].layer)) continue;
    if (output.step >= 0) {
      steps[output.step].place.refuse(
          "it is an output of the net, and so is '{}'; a model has one, so remove the other",
          printable(steps[i].layer.name()));
    }
    output = {i, 0};
  }
  if (output.step < 0)
    net.refuse("it has no layer that computes an output; expected a net or a solver");
}

void Wiring::trace_back() {
  const auto need = [&](const Wire& wire, const Step& reader, int position) {
    Step& step = steps[wire.step];
    ++step.readers;
    if (!is_source(step.layer)) {
      step.needed = true;
      if (position < reader.layer.propagate_down_size() && !reader.layer.propagate_down(position)) {
        reader.place.at("propagate_down", position)
            .refuse("'propagate_down: false' cannot be imported");
      }
    } else if (input.step >= 0 && input != wire) {
      reader.place.refuse("it reads a second input of the net; a model has one");
    } else {
      input = wire;
    }
  };
  for (const int loss : losses) need(steps[loss].inputs[0], steps[loss], 0);
  if (!training()) steps[output.step].needed = true;
  for (const Step& step : std::views::reverse(steps)) {
    for (int i = 0; step.needed && i < std::ssize(step.inputs); ++i) need(step.inputs[i], step, i);
  }
}

void Wiring::check_tested_as(const Wiring& test) const {
  std::map<std::string, int> known;
  identify(*this, known);
  const int count = static_cast<int>(known.size());
  const std::vector<int> numbers = identify(test, known);
  for (std::size_t i = 0; i < numbers.size(); ++i) {
    const Step& step = test.steps[i];
    if (!step.needed) continue;
    // It changes neither the loss nor the ranking.
    const bool last_softmax = step.layer.type() == "Softmax" && step.readers == 0;
    if (numbers[i] >= count && !last_softmax) {
      step.place.refuse(
          "it, or what it reads, is not the same when testing as when training; a model has one "
          "list of layers");
    }
    const BatchNorm& norm = step.layer.batch_norm_param();
    if (norm.has_use_global_stats() && !norm.use_global_stats()) {
      step.place.at("batch_norm_param")
          .at("use_global_stats")
          .refuse(
              "testing always uses the running statistics; remove 'use_global_stats: false', which "
              "training does not need");
    }
  }
}

}  // namespace lockstep::caffe
