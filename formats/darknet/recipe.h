#pragma once

#include <optional>
#include <string>
#include <vector>

#include "formats/imported.h"

namespace lockstep::darknet {

/// Random changes of a training picture.
struct Distortion {
  double angle = 0;
  double hue = 0;
  double saturation = 1;
  double exposure = 1;
};

/// The [net] section and a [crop] after it: the input, how pictures become it, and the solver.
class Recipe {
 public:
  explicit Recipe(const Value& net);

  void read_crop(const Value& section);
  /// What the first layer after any crop reads.
  Shape input() const { return {picture_.channels, crop_.value_or(picture_.extent)}; }
  /// The share of batch norm's running statistics that one update replaces.
  double norm_momentum() const;
  /// Darknet's Adam decays biases and scales too.
  bool decays_weights_alone() const { return decay_ > 0 && adam_ == 0; }

  void write_data(Imported& imported) const;
  void write_solver(Imported& imported) const;

 private:
  enum class Policy : std::uint8_t { constant, step, steps, exp, poly, sigmoid };

  Value schedule() const;
  void write_augmentation(Imported& imported) const;

  std::string place_;
  Shape picture_{0, {0, 0}};

  int batch_ = 1;
  int subdivisions_ = 1;
  int max_batches_ = 0;
  double rate_ = 0.001;
  double momentum_ = 0.9;
  double decay_ = 0.0001;
  int adam_ = 0;
  std::vector<double> betas_{0.9, 0.999};
  double eps_ = 1e-7;

  Policy policy_ = Policy::constant;
  int burn_in_ = 0;
  double power_ = 4;
  int step_ = 1;
  double scale_ = 1;
  double gamma_ = 1;
  std::vector<int> steps_;
  std::vector<double> scales_;

  double min_ratio_ = 0;  ///< A training picture's shorter side, over the width.
  double max_ratio_ = 0;
  double aspect_ = 1;
  int center_ = 0;
  int random_ = 0;
  Distortion distortion_;

  std::optional<Extent> crop_;
  int noadjust_ = 0;
  bool crop_distorts_ = false;
};

}  // namespace lockstep::darknet
