#include "data/record.h"

#include <algorithm>
#include <unordered_map>

#include "core/error.h"
#include "core/text.h"

namespace lockstep {

void check_columns(const std::vector<std::string>& columns, const std::string& holder,
                   const std::vector<std::string>& wanted) {
  const auto [found, expected] = std::ranges::mismatch(columns, wanted, {}, lower_case, lower_case);
  // Another number of inputs shows in the records' shape.
  if (found == columns.end() || expected == wanted.end()) return;
  throw InputError(
      "{}: its input {} is the column '{}', but the model's is '{}'; create it from a table with "
      "the training table's columns, in their order",
      holder, found - columns.begin() + 1, *found, *expected);
}

std::vector<std::int32_t> renumber_classes(const std::vector<std::string>& names,
                                           const std::string& holder,
                                           const std::vector<std::string>& wanted,
                                           const std::string& owner) {
  if (wanted.empty() || names == wanted) return {};
  std::unordered_map<std::string_view, std::int32_t> numbers;
  for (std::int32_t label = 0; const std::string& name : wanted) {
    const auto [entry, fresh] = numbers.emplace(name, label++);
    if (!fresh) entry->second = -1;
  }
  std::vector<std::int32_t> renumbered;
  for (const std::string& name : names) {
    const auto entry = numbers.find(name);
    if (entry == numbers.end() || entry->second < 0) {
      throw InputError("{}: its class '{}' is {} the classes of {}", holder, name,
                       entry == numbers.end() ? "not among" : "more than one of", owner);
    }
    renumbered.push_back(entry->second);
  }
  return renumbered;
}

}  // namespace lockstep
