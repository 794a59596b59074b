#pragma once

#include <map>
#include <set>
#include <string>
#include <vector>

#include "formats/caffe/prototxt.h"
#include "formats/imported.h"

// How Caffe's blobs start, and how fast each one learns.
namespace lockstep::caffe {

/// A filler that has no counterpart is an error only if its layer is `fresh`.
struct Filling {
  bool fresh;

  /// `dims` are those of Caffe's blob, and `inputs` is how many each output has.
  Settings weight(const Filler& filler, const Place& place, const std::vector<Index>& dims,
                  Index inputs) const;
  Settings bias(const Filler& filler, const Place& place) const;
  float constant(const Filler& filler, const Place& place) const;
  void zero(const Filler& filler, const Place& place) const;
};

/// Gathers each tensor's `lr_mult` and `decay_mult`.
class Rates {
 public:
  explicit Rates(bool clips) : clips_(clips) {}

  /// `tensors` are those of `layer` that stand for the entry's blobs, in order.
  void add(const Entry& entry, const std::string& layer, const std::vector<std::string>& tensors);
  /// For a tensor that must not change, in a layer that does.
  void hold(const Entry& entry, const std::string& tensor);
  void freeze(const std::string& layer) { frozen_.push_back(layer); }

  /// Sets `solver.parameters` and `model.freeze`.
  void write(Value& config, const std::string& place) const;

 private:
  struct Group {
    std::string place;
    std::vector<std::string> tensors;
  };

  bool clips_;
  std::map<std::pair<float, float>, Group> groups_;
  std::vector<std::string> frozen_;
  std::set<std::string> shared_;
};

/// Of an entry's blob, whether or not the prototxt gives them.
const Multipliers& multipliers(const Layer& layer, int blob);

}  // namespace lockstep::caffe
