#pragma once

#include <string>
#include <utility>
#include <vector>

#include "train/config.h"

namespace lockstep {

/// The configs of a sweep: every combination of the values in `key=a,b,c` settings. The last key
/// changes fastest. The file is read once, so editing it does not change a sweep under way.
class Variants {
 public:
  static constexpr int most = 10'000;

  using Choices = std::vector<std::pair<std::string, std::string>>;

  /// Throws unless each variant is a sound config, and unlike every other.
  Variants(const Path& path, const std::vector<std::string>& settings);

  int size() const { return size_; }
  /// The sweep's, which holds a run folder for each variant.
  const Path& folder() const { return folder_; }
  /// The keys that vary, each with this variant's value as it was typed.
  Choices choices(int variant) const;
  /// Of its folder: "lr-0.1_seed-2". It does not change when values are added to a setting.
  std::string name(int variant) const;
  Config config(int variant) const;
  /// The message of an error, with the variant that met it.
  std::string within(int variant, const std::exception& error) const;
  /// The same on two ranks if their variants are.
  std::string fingerprint() const;

 private:
  struct Setting {
    std::string key;
    std::vector<std::string> values{};
    std::string label{};  ///< The shortest end of the key that no other varied key has.
    int stride = 1;

    const std::string& value(int variant) const { return values[variant / stride % values.size()]; }
  };

  void label_settings();
  Config as_given(int variant) const;
  void validate() const;

  Value base_;
  std::vector<Setting> settings_;
  int size_ = 1;
  Path folder_;
};

}  // namespace lockstep
