#pragma once

#include <cstddef>
#include <string>
#include <vector>

namespace lockstep {

/// How a table is written, as its first rows show.
struct TableLayout {
  static constexpr std::size_t most_columns = 200'000;

  char separator = ',';
  std::size_t width = 0;     ///< 0 if no row has a number.
  std::size_t headings = 0;  ///< How many rows come before the first sample.
  std::vector<std::string>
      names{};               ///< Empty without a header. One that it lacks is the column's number.
  std::vector<int> spare{};  ///< Unnamed columns that are an index, or are empty.
};

/// `rows` are the first that are not blank. One that has all of `known_names` is the header, even
/// if it looks like numbers. A row that may be a faulty sample is never taken for a title.
TableLayout find_layout(const std::vector<std::string>& rows,
                        const std::vector<std::string>& known_names);

}  // namespace lockstep
