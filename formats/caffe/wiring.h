#pragma once

#include <string>
#include <vector>

#include "formats/caffe/prototxt.h"

namespace lockstep::caffe {

/// One top of one layer. Unlike its name, it does not change when a layer works in place.
struct Wire {
  int step = -1;
  int top = 0;

  bool operator==(const Wire&) const = default;
};

struct Step : Entry {
  std::vector<Wire> inputs{};
  bool needed = false;  ///< It computes something on the way to an output.
  int readers = 0;      ///< Among the needed steps and the losses.
};

/// How a net's layers connect, and which of them matter.
struct Wiring {
  Wiring(const std::vector<Entry>& entries, const Place& net);

  std::vector<Step> steps;
  std::vector<int> losses;  ///< The weightiest first; none in a deploy net.
  Wire input;
  Wire output;

  bool training() const { return !losses.empty(); }
  const Step& source() const { return steps[input.step]; }

  /// A model has one list of layers, so the net that tests must compute what this one does.
  void check_tested_as(const Wiring& test) const;

 private:
  void connect(const std::vector<Entry>& entries);
  void check_overwrites() const;
  void find_output(const Place& net);
  void trace_back();
};

bool is_loss(const Layer& layer);
bool is_source(const Layer& layer);
bool only_watches(const Layer& layer);
float loss_weight(const Layer& layer);

}  // namespace lockstep::caffe
