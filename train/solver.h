#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "layers/graph.h"
#include "train/schedule.h"

namespace lockstep {

/// Multipliers for some of the model's tensors.
struct ParameterGroup {
  std::vector<std::string> match;
  std::string type;
  double lr_mult = -1;
  double decay_mult = -1;
  std::string place;
  double momentum = -1;

  Fields fields();
  bool holds(const Node& node, const Parameter& parameter) const;
};

struct SolverConfig {
  using Type = SolverRule::Kind;
  enum class Regularization : std::uint8_t { l2, l1 };

  /// The batch size that stands for `all`.
  static constexpr int whole_dataset = no_limit;
  static std::vector<std::string> type_names() {
    return {"sgd", "adam", "adamw", "lars", "lamb", "rmsprop", "adagrad", "adadelta", "rprop"};
  }

  Type type = Type::sgd;
  int batch_size = 0;
  int micro_batch_size = 0;
  Index steps = -1;  ///< One of these two is set.
  double epochs = -1;
  double lr = 1e-3;
  double weight_decay = 0;
  double clip_norm = 0;
  double ema = 0;
  std::vector<ParameterGroup> parameters{};
  Schedule schedule{};

  double momentum = 0;
  bool nesterov = false;
  std::vector<double> betas{0.9, 0.999};
  double alpha = 0.99;  ///< Or Adadelta's rho.
  double eps = 1e-8;
  double trust_coefficient = 1e-3;
  Regularization regularization = Regularization::l2;
  bool rate_in_momentum = false;
  bool eps_before_correction = false;
  std::vector<double> etas{0.5, 1.2};
  std::vector<double> step_sizes{1e-6, 50};

  /// With the defaults of a type.
  static SolverConfig of_type(Type type);

  /// The keys that every type takes, and those that this one adds.
  Fields common_fields();
  Fields own_fields();
  Codec codec();
  /// Checks what no single key can. `place` is the section's.
  void validate(const Graph& graph, const std::string& place) const;

  Index total_steps(Index steps_per_epoch) const;
  /// Of any tensor.
  double largest_momentum() const;
};

}  // namespace lockstep
