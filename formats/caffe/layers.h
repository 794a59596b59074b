#pragma once

#include <map>
#include <string>
#include <vector>

#include "formats/caffe/caffemodel.h"
#include "formats/caffe/learning.h"
#include "formats/caffe/wiring.h"

namespace lockstep::caffe {

/// Turns the layers that a net needs into Lockstep's, and their blobs into tensors.
class Converter {
 public:
  struct Conditions {
    Shape input{};
    bool vector = false;  ///< The input's blob has two axes, not four.
    int passes = 1;       ///< Per step.
    bool clips = false;
  };

  Converter(const Wiring& net, const Conditions& conditions, Caffemodel& weights, Tensors& tensors,
            std::vector<std::string>& fresh);

  /// The layer that gives a blob to a loss, or to the user. It is the last if it is the `main` one.
  const ModelBuilder::Added& output(const Wire& wire, bool main);
  /// Sets the `model` section, and the multipliers.
  void write(Value& config) const;

 private:
  struct Flow {
    std::string layer;
    bool vector = false;  ///< To Caffe it has two axes, even if `layer` is not flat.
  };

  const Flow& flow(const Wire& wire) const { return flows_.at(wire.step); }
  const Flow& only_input() const;
  const Shape& shape(const Flow& one) const { return builder_.layer(one.layer).shape; }
  /// Of the only input, which may not be a flattened picture.
  const Shape& picture() const;
  void expect_channels(int axis, const Place& place) const;
  Filling filling() const { return {!weights_.has(*step_)}; }

  Flow add(const std::string& type, const Settings& settings = {}, const std::string& suffix = "",
           std::vector<std::string> from = {});
  /// Gives the step's blobs to the last layer, as its tensors with these names.
  void learn(const std::vector<std::string>& names, bool transposed = false);
  static std::vector<std::string> tensor_names(bool bias) {
    return bias ? std::vector<std::string>{"weight", "bias"} : std::vector<std::string>{"weight"};
  }
  const Step* scale_to_merge() const;
  void expect_per_channel(const Affine& p, const Place& place) const;
  float scale_start(const Step& scale) const;

  Flow convert();
  Flow convolution();
  Flow inner_product();
  Flow pooling();
  Flow lrn();
  Flow batch_norm();
  Flow scale();
  Flow bias();
  Flow prelu();
  Flow concat();
  Flow eltwise();
  Flow flatten();

  const Wiring& net_;
  Conditions conditions_;
  Caffemodel& weights_;
  Tensors& tensors_;
  std::vector<std::string>& fresh_;
  ModelBuilder builder_;
  Rates rates_;
  std::map<int, Flow> flows_;                 ///< By step.
  std::map<std::string, std::string> types_;  ///< By the name of the layer.
  const Step* step_ = nullptr;                ///< The one being converted.
};

}  // namespace lockstep::caffe
