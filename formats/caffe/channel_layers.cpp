// The Converter's layers that hold a value per channel.

#include <cmath>

#include "formats/caffe/layers.h"

namespace lockstep::caffe {

const Step* Converter::scale_to_merge() const {
  const Step* next = step_ + 1;
  if (step_->readers != 1 || step_ == &net_.steps.back()) return nullptr;
  const Layer& layer = next->layer;
  const bool follows =
      next->needed && next->inputs.size() == 1 && &net_.steps[next->inputs[0].step] == step_;
  // To freeze it would freeze the statistics too.
  const bool learns = multipliers(layer, 0).lr_mult() != 0 || multipliers(layer, 1).lr_mult() != 0;
  return follows && learns && layer.type() == "Scale" && layer.scale_param().bias_term() ? next
                                                                                         : nullptr;
}

Converter::Flow Converter::batch_norm() {
  const Step& own = *step_;
  const BatchNorm& p = own.layer.batch_norm_param();
  const Index channels = picture().channels;
  const std::vector<Tensor> blobs = weights_.take(own, {{channels}, {channels}, {1}});
  const bool frozen = net_.training() && p.use_global_stats();
  own.place.expect(!frozen || !blobs.empty(),
                   "with 'use_global_stats: true' it needs the statistics of --weights");
  const Step* scale = frozen ? nullptr : scale_to_merge();
  // The blobs hold weighted sums, and then the sum of the weights.
  const float total = blobs.empty() ? 0 : blobs[2].values[0];
  // Caffe moves the averages in each pass, and Lockstep once per step.
  const double kept = std::pow(as_typed(p.moving_average_fraction()), conditions_.passes);
  Settings settings{{"eps", p.eps()},
                    {"momentum", static_cast<float>(1 - kept)},
                    {"affine", scale != nullptr},
                    {"debiased", total == 0},
                    // So that any number of ranks normalises over Caffe's batch.
                    {"sync", net_.training() && !frozen && conditions_.passes == 1}};
  if (scale != nullptr) settings.emplace_back("weight_init", scale_start(*scale));
  Flow result = add("batch_norm", settings);
  if (frozen) rates_.freeze(result.layer);

  for (int i = 0; const char* statistic : {".running_mean", ".running_var"}) {
    if (blobs.empty()) {
      fresh_.push_back(result.layer + statistic);
      continue;
    }
    Tensor& tensor = tensors_[result.layer + statistic] = blobs[i++];
    for (float& value : tensor.values) value *= total == 0 ? 0 : 1 / total;
  }
  if (scale != nullptr) {
    step_ = scale;
    learn({"weight", "bias"});
    flows_[static_cast<int>(scale - net_.steps.data())] = result;
  }
  return result;
}

void Converter::expect_per_channel(const Affine& p, const Place& place) const {
  picture();
  expect_channels(p.axis(), place.at("axis"));
  place.at("num_axes")
      .expect(p.num_axes() == 1, "only 'num_axes: 1', a value per channel, can be imported");
}

float Converter::scale_start(const Step& scale) const {
  const Affine& p = scale.layer.scale_param();
  const Place place = scale.place.at("scale_param");
  expect_per_channel(p, place);
  const Filling own{!weights_.has(scale)};
  if (p.bias_term()) own.zero(p.bias_filler(), place.at("bias_filler"));
  return p.has_filler() ? own.constant(p.filler(), place.at("filler")) : 1;
}

Converter::Flow Converter::scale() {
  const bool biased = step_->layer.scale_param().bias_term();
  Flow result = add("scale", {{"bias", biased}, {"weight_init", scale_start(*step_)}});
  learn(tensor_names(biased));
  return result;
}

Converter::Flow Converter::bias() {
  const Affine& p = step_->layer.bias_param();
  const Place place = step_->place.at("bias_param");
  expect_per_channel(p, place);
  filling().zero(p.filler(), place.at("filler"));
  Flow result = add("scale");
  learn({"bias"});
  fresh_.push_back(result.layer + ".weight");
  if (multipliers(step_->layer, 0).lr_mult() != 0) rates_.hold(*step_, result.layer + ".weight");
  return result;
}

Converter::Flow Converter::prelu() {
  const Prelu& p = step_->layer.prelu_param();
  const Place place = step_->place.at("prelu_param");
  picture();
  place.at("channel_shared")
      .expect(!p.channel_shared(), "only a slope per channel can be imported");
  const float start = p.has_filler() ? filling().constant(p.filler(), place.at("filler")) : 0.25F;
  const Flow above = add("relu", {}, "/above");
  const Flow below = add("relu", {{"steepness", -1}, {"gain", -1}}, "/below");
  const Flow sloped = add("scale", {{"bias", false}, {"weight_init", start}}, "", {below.layer});
  learn({"weight"});
  return add("add", {}, "/sum", {above.layer, sloped.layer});
}

}  // namespace lockstep::caffe
