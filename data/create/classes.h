#pragma once

#include <cstdint>
#include <map>
#include <span>
#include <string>
#include <vector>

#include "core/portable.h"

namespace lockstep {

/// Collects the class names that the lines of a file give.
class ClassNames {
 public:
  static constexpr std::size_t most = 400'000;

  explicit ClassNames(std::string file) : file_(std::move(file)) {}

  /// Throws if it is another spelling of a name that came before.
  void add(const std::string& name, Index line);
  std::vector<std::string> sorted() const;

 private:
  struct Spelling {
    std::string name;
    Index line;
  };

  std::string file_;
  std::map<std::string, Spelling> spellings_;
};

/// The class that targets mark: the place of a single 1 among 0s or among -1s, or a lone 0 or 1.
/// Otherwise -1.
std::int32_t indicated_class(std::span<const float> targets);

}  // namespace lockstep
