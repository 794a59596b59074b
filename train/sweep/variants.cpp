#include "train/sweep/variants.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <map>
#include <ranges>

#include "core/hash.h"
#include "core/process.h"
#include "core/text.h"
#include "core/yaml.h"
#include "train/config_file.h"

namespace lockstep {
namespace {

constexpr std::size_t most_name_bytes = 100;

bool among(char letter, std::string_view letters) { return letters.contains(letter); }

/// At the commas outside brackets and quotes. As in YAML, a quote within a word is only a letter.
std::vector<std::string> split_values(std::string_view text) {
  std::vector<std::string> values;
  std::size_t start = 0;
  int depth = 0;
  char quote = 0;
  char last = ',';  // That is not a blank.
  for (std::size_t i = 0; i < text.size(); ++i) {
    const char letter = text[i];
    if (quote != 0) {
      if (quote == '"' && letter == '\\') ++i;
      if (letter == quote) quote = 0;
    } else if (among(letter, "\"'") && among(last, ",[{:'")) {
      quote = letter;
    } else if (among(letter, "[{]}")) {
      depth += among(letter, "[{") ? 1 : -1;
    } else if (letter == ',' && depth <= 0) {
      values.emplace_back(trimmed(text.substr(start, i - start)));
      start = i + 1;
    }
    if (letter != ' ') last = letter;
  }
  values.emplace_back(trimmed(text.substr(start)));
  return values;
}

}  // namespace

Variants::Variants(const Path& path, const std::vector<std::string>& settings)
    : base_(assemble_config(path, {})) {
  for (const std::string& argument : settings) {
    const std::size_t equals = argument.find('=');
    if (equals == std::string::npos || equals == 0) {
      throw InputError("'{}' is not a setting; expected key=a,b,c with no spaces, or key=value",
                       printable(argument));
    }
    settings_.push_back({argument.substr(0, equals), split_values(argument.substr(equals + 1))});
  }
  for (Setting& setting : std::views::reverse(settings_)) {
    setting.stride = size_;
    if (size_ * setting.values.size() > most) {
      throw InputError("the settings make more than the limit of {} variants; split the sweep",
                       with_commas(most));
    }
    size_ *= static_cast<int>(setting.values.size());
  }
  label_settings();
  const std::string given = as_given(0).run.dir;
  folder_ = given.empty() ? Path("runs") / path.stem() : Path(given);
  validate();
}

void Variants::label_settings() {
  for (Setting& setting : settings_) {
    if (setting.values.size() == 1) continue;
    const auto shares_label = [&](const Setting& other) {
      return &other != &setting && other.values.size() > 1 &&
             ("." + other.key).ends_with("." + setting.label);
    };
    const std::vector<std::string> words = split(setting.key, '.');
    for (const std::string& word : std::views::reverse(words)) {
      setting.label.insert(0, setting.label.empty() ? word : word + ".");
      if (std::ranges::none_of(settings_, shares_label)) break;
    }
  }
}

Variants::Choices Variants::choices(int variant) const {
  Choices all;
  for (const Setting& setting : settings_) {
    if (setting.values.size() > 1) all.emplace_back(setting.key, setting.value(variant));
  }
  return all;
}

std::string Variants::name(int variant) const {
  std::vector<std::string> parts;
  for (const Setting& setting : settings_) {
    if (setting.values.size() > 1) parts.push_back(setting.label + "-" + setting.value(variant));
  }
  if (parts.empty()) return "only";
  std::string whole = fmt::format("{}", fmt::join(parts, "_"));
  if (made_of(whole, "+-._") && whole.size() <= most_name_bytes) return whole;
  std::string safe;
  for (const char letter : whole) {
    const char kept = made_of({&letter, 1}, "+._") ? letter : '-';
    if (kept != '-' || !(safe.empty() || safe.ends_with('-'))) safe += kept;
  }
  // The hash stands for what was left out.
  return fmt::format("{}-{:08x}", trimmed(safe.substr(0, most_name_bytes), "-"),
                     hash_of(whole) >> 32U);
}

Config Variants::as_given(int variant) const {
  std::vector<std::string> overrides(settings_.size());
  std::ranges::transform(settings_, overrides.begin(), [=](const Setting& setting) {
    return setting.key + "=" + setting.value(variant);
  });
  try {
    Value root = base_;
    apply_overrides(root, overrides);
    return read_config(root);
  } catch (const InputError& error) {
    throw InputError("{}", within(variant, error));
  }
}

Config Variants::config(int variant) const {
  Config config = as_given(variant);
  config.run.dir = folder_ / name(variant);
  return config;
}

void Variants::validate() const {
  const RunConfig first = as_given(0).run;
  std::map<std::uint64_t, int> seen;
  for (int variant = 0; variant < size_; ++variant) {
    const Config config = as_given(variant);
    if (config.run.dir != first.dir || config.run.monitor != first.monitor) {
      throw InputError(
          "run.dir is the whole sweep's folder and run.monitor ranks it, so each takes one value; "
          "put quotes around one that has a comma");
    }
    const auto [twin, fresh] = seen.emplace(hash_of(to_yaml(config.resolved())), variant);
    if (!fresh) {
      throw InputError(
          "the variants {} and {} are the same config; is a value repeated, or does a later "
          "setting replace an earlier one?",
          name(twin->second), name(variant));
    }
  }
}

std::string Variants::within(int variant, const std::exception& error) const {
  return size_ > 1 ? fmt::format("{} (in the variant {})", error.what(), name(variant))
                   : error.what();
}

std::string Variants::fingerprint() const {
  std::string text = to_yaml(base_);
  for (const Setting& setting : settings_) text += fmt::format("{}{}", setting.key, setting.values);
  return std::to_string(hash_of(text));
}

}  // namespace lockstep
