#pragma once

#include <memory>
#include <span>
#include <string>
#include <vector>

#include "core/console.h"
#include "core/files.h"
#include "train/predict_inputs.h"

namespace lockstep {

/// Writes predictions as they come: as text to standard output or to a .csv or .tsv file, or as
/// they are to a .npy file. A file appears only once it is whole.
class Predictions {
 public:
  /// What the text shows: the likeliest classes, or a number for every output.
  enum class Kind : std::uint8_t { classes, values, probabilities };

  struct Options {
    std::string path;  ///< Empty for standard output.
    Index samples;
    int outputs;
    int top;
    std::vector<std::string> class_names;
    Kind kind;
    bool logits;  ///< The outputs still need their softmax or sigmoid.
  };

  Predictions(Options options, Console& console);

  /// The outputs for the samples from `first` on.
  void add(const PredictInput& input, Index first, std::span<const float> outputs);
  void finish();

 private:
  std::string header() const;
  std::string cell(const std::string& text) const;
  void print(const PredictInput& input, Index first, std::span<const float> outputs,
             std::string& text) const;
  void print_classes(std::span<const float> row, std::vector<int>& ranking,
                     std::string& text) const;
  void print_numbers(std::span<const float> row, std::string& text) const;

  Options options_;
  Console& console_;
  std::unique_ptr<AtomicFile> file_;
  bool raw_ = false;
  char separator_ = '\t';
  std::vector<std::string> class_cells_;  ///< Each between two separators.
  std::vector<std::string> texts_;        ///< One for each thread.
};

}  // namespace lockstep
