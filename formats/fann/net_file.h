#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "core/files.h"
#include "core/portable.h"

namespace lockstep::fann {

struct Connection {
  int source;
  float weight;
};

/// One with no connections is a bias: its value is 1.
struct Neuron {
  int activation = 0;
  float steepness = 0;
  std::vector<Connection> connections{};
};

/// fann_scale_input gives ((x - mean) / deviation + 1) × factor + new_min.
struct Scaling {
  std::vector<double> mean;
  std::vector<double> deviation;
  std::vector<double> new_min;
  std::vector<double> factor;
  std::string place;
};

enum class Algorithm : std::uint8_t { incremental, batch, rprop };

struct Training {
  Algorithm algorithm = Algorithm::rprop;
  int tanh_error = 0;
  double rate = 0;
  double momentum = 0;
  double increase = 0;
  double decrease = 0;
  double delta_min = 0;
  double delta_max = 0;
  double delta_zero = 0;
  std::string place;
};

/// A .net file whose counts agree, and whose connections all lead forward.
struct NetFile {
  bool shortcut = false;
  std::vector<int> starts;  ///< Each layer's first neuron, and then the number of neurons.
  std::vector<Neuron> neurons;
  int inputs = 0;
  int outputs = 0;
  std::optional<Scaling> input_scaling;
  std::optional<Scaling> output_scaling;
  Training training;
  std::string place;  ///< Of the neurons.

  int layers() const { return static_cast<int>(starts.size()) - 1; }
};

NetFile read_net(const Path& path);

}  // namespace lockstep::fann
