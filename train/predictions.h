#pragma once

#include <memory>
#include <span>
#include <string>
#include <vector>

#include "core/console.h"
#include "core/files.h"
#include "data/source.h"

namespace lockstep {

/// Writes predictions as they come: the likeliest classes to standard output or to a .csv or .tsv
/// file, or the logits to a .npy file. A file appears only once it is whole.
class Predictions {
 public:
  struct Options {
    std::string path;  ///< Empty for standard output.
    Index samples;
    int classes;
    int top;
    std::vector<std::string> class_names;
  };

  Predictions(Options options, Console& console);

  /// The logits of the samples from `first` on.
  void add(const Source& source, Index first, std::span<const float> logits);
  void finish();

 private:
  std::string line(const std::string& sample, std::span<const float> logits);
  std::string cell(const std::string& text) const;

  Options options_;
  Console& console_;
  std::unique_ptr<AtomicFile> file_;
  bool raw_ = false;
  char separator_ = '\t';
  std::vector<int> ranking_;
};

}  // namespace lockstep
