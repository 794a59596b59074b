#pragma once

#include <string>
#include <vector>

#include "core/fields.h"
#include "formats/darknet/recipe.h"
#include "formats/darknet/weights.h"
#include "formats/imported.h"

namespace lockstep::darknet {

/// What the sections so far have made: layers named by Darknet's numbers, with their weights.
class Network {
 public:
  using Added = ModelBuilder::Added;

  struct Loss {
    std::string type{};
    double weight = 0;
    double unit = 0;  ///< The weight at which the gradient is output - truth.
  };

  /// `weights` may be null.
  Network(const Recipe& recipe, const std::string& place, WeightsFile* weights)
      : recipe_(recipe), builder_(place, recipe.input()), weights_(weights) {}

  void begin(const Value& section) { section_ = &section; }
  /// The section's output is `current`.
  void end() { outputs_.push_back(current); }
  Imported finish(const std::string& place) &&;

  /// Reads the section's own keys, and those that any layer takes.
  void read(const Fields& own);
  [[noreturn]] void refuse(std::string_view why) const;
  void note(std::string_view text);

  const Added& add(const char* stem, const std::string& type, const Settings& settings = {},
                   std::vector<std::string> from = {});
  void activate(const std::string& activation);
  /// Adds what follows a convolutional or connected layer, and loads the weights of it all.
  void complete(const Added& layer, bool normalize, bool transposed, const std::string& activation);

  /// A section's output, by its number or counting back from this one.
  const std::string& earlier(int number) const;
  const Shape& shape_of(const std::string& layer) const { return builder_.layer(layer).shape; }
  const Shape& shape() const { return shape_of(current); }
  bool transposes() const { return weights_ != nullptr && weights_->transposes(); }

  std::string current = "input";  ///< The layer that the next one reads.
  Loss loss;

 private:
  std::string named(const char* stem) const;
  void load(const Added& layer, const std::string& tensor, bool transposed = false);

  const Recipe& recipe_;
  ModelBuilder builder_;
  WeightsFile* weights_;
  Imported result_;
  std::vector<std::string> outputs_;
  std::vector<Value> groups_;  ///< For solver.parameters.
  bool learns_ = false;
  bool normalizes_ = false;

  const Value* section_ = nullptr;
  double rate_scale_ = 1;
  int dontload_ = 0;
};

}  // namespace lockstep::darknet
