#include "data/create/classes.h"

#include <algorithm>

#include "core/error.h"
#include "core/text.h"

namespace lockstep {

void ClassNames::add(const std::string& name, Index line) {
  const Spelling& first = spellings_.try_emplace(lower_case(name), name, line).first->second;
  if (first.name != name) {
    throw InputError("{}:{}: the label '{}' differs only in letter case from '{}' on line {}",
                     file_, line, name, first.name, first.line);
  }
  if (spellings_.size() > most) {
    throw InputError("{}:{}: more classes than the limit of {}", file_, line, with_commas(most));
  }
}

std::vector<std::string> ClassNames::sorted() const {
  std::vector<std::string> names;
  names.reserve(spellings_.size());
  for (const auto& [lower, spelling] : spellings_) names.push_back(spelling.name);
  std::ranges::sort(names);
  return names;
}

std::int32_t indicated_class(std::span<const float> targets) {
  const auto count = [&](float value) { return std::ranges::count(targets, value); };
  if (targets.size() == 1) return count(0) + count(1) == 1 ? static_cast<int>(targets[0]) : -1;
  if (count(1) != 1 || std::max(count(0), count(-1)) + 1 != std::ssize(targets)) return -1;
  return static_cast<std::int32_t>(std::ranges::find(targets, 1.0F) - targets.begin());
}

}  // namespace lockstep
