#include "data/table_layout.h"

#include <algorithm>
#include <functional>
#include <map>
#include <optional>
#include <set>
#include <span>

#include "core/text.h"
#include "data/table_text.h"

namespace lockstep {
namespace {

using Cells = std::vector<std::string_view>;

bool is_number(std::string_view cell) { return number_in(cell, '.') || number_in(cell, ','); }

Cells cells_of(std::string_view row, char separator) {
  // numpy.savetxt puts this before a header.
  if (row.starts_with("# ")) row.remove_prefix(2);
  return split_cells(row, separator, TableLayout::most_columns + 1);
}

/// The separator and the width under which the rows show the most numbers.
TableLayout likeliest_grid(const std::vector<std::string>& rows) {
  TableLayout best;
  Index most = 0;
  // A tie goes to the earlier, as commas may be decimal and spaces are everywhere.
  for (const char separator : {'\t', ';', ',', '|', ' '}) {
    std::map<std::size_t, Index> numbers;
    for (const std::string& row : rows) {
      if (separator == ' ' && row.find_first_of("\t;,|") != std::string::npos) continue;
      const Cells cells = cells_of(row, separator);
      const Index count = numbers[cells.size()] += std::ranges::count_if(cells, is_number);
      if (count > most) best = {separator, cells.size()};
      most = std::max(most, count);
    }
  }
  return best;
}

class Headings {
 public:
  Headings(const std::vector<std::string>& rows, const TableLayout& grid) : numeric_(grid.width) {
    std::vector<int> votes(grid.width);
    for (const std::string& row : rows) {
      const Cells& cells = rows_.emplace_back(cells_of(row, grid.separator));
      if (cells.size() != grid.width || std::ranges::none_of(cells, is_number)) continue;
      // Later rows count for more, being less likely to be headings.
      for (std::size_t c = 0; c < grid.width; ++c) {
        votes[c] += (is_number(cells[c]) ? 1 : -1) * static_cast<int>(rows_.size());
      }
    }
    for (std::size_t c = 0; c < grid.width; ++c) numeric_[c] = votes[c] >= 0;
    while (first_sound_ < rows_.size() && !is_sound(rows_[first_sound_])) ++first_sound_;
  }

  void apply(const std::vector<std::string>& known_names, TableLayout& layout) const {
    const std::optional<std::size_t> header = find_header(known_names);
    std::size_t& skipped = layout.headings = header ? *header + 1 : 0;
    while (skipped < first_sound_ && is_title(rows_[skipped])) ++skipped;
    if (!header) return;
    layout.width = rows_[*header].size();
    for (int c = 0; const std::string_view cell : rows_[*header]) {
      const std::string name = text_in(cell);
      // A model carries the names, in UTF-8 and on one line.
      layout.names.push_back(is_utf8(name) && name.find_first_of("\r\n") == std::string::npos
                                 ? name
                                 : printable(name));
      const auto fills = [&](const Cells& row) { return c < std::ssize(row) && !row[c].empty(); };
      const bool index = c == 0 && (name.empty() || name == "Unnamed: 0");
      if (index || (name.empty() && std::ranges::none_of(std::span(rows_).subspan(skipped), fills)))
        layout.spare.push_back(c);
      ++c;
      if (name.empty()) layout.names.back() = std::to_string(c);
    }
  }

 private:
  /// How many of a row's cells in the columns of numbers pass a test.
  template <class Test>
  Index count(const Cells& row, const Test& test) const {
    Index passed = 0;
    for (std::size_t c = 0; c < std::min(row.size(), numeric_.size()); ++c) {
      if (numeric_[c] && test(row[c])) ++passed;
    }
    return passed;
  }

  bool is_sound(const Cells& row) const {
    return row.size() == numeric_.size() && count(row, std::not_fn(is_number)) == 0;
  }

  bool is_title(const Cells& row) const {
    const auto filled = std::ranges::count_if(row, std::not_fn(&std::string_view::empty));
    // With one cell fewer than a sample, it may be a header that lacks a name.
    return count(row, is_number) == 0 && (filled <= 1 || row.size() + 1 < numeric_.size());
  }

  bool is_header(const Cells& row) const {
    const Index unnamed = count(row, [](std::string_view cell) { return cell.empty(); });
    return row.size() >= numeric_.size() && count(row, is_number) == 0 &&
           unnamed <= (row[0].empty() ? 1 : 0);
  }

  /// pandas names the columns of an array 0, 1, 2 and so on.
  bool is_numbered_header(std::size_t at) const {
    const Cells& row = rows_[at];
    if (row.size() != numeric_.size() || at + 1 == rows_.size()) return false;
    Index next = 0;
    for (const std::string_view cell : row) {
      if (is_number(cell) && text_in(cell) != std::to_string(next++)) return false;
    }
    const auto is_fraction = [](std::string_view cell) {
      return cell.find_first_of(".,") != std::string_view::npos;
    };
    const bool named = is_sound(row) || !is_number(row.back()) || row[0].empty();
    return named && next >= 3 && count(rows_[at + 1], is_fraction) >= 3;
  }

  std::optional<std::size_t> find_header(const std::vector<std::string>& known_names) const {
    std::optional<std::size_t> wider;
    for (std::size_t at = 0; at <= first_sound_ && at < rows_.size(); ++at) {
      if (is_numbered_header(at) || has_all(rows_[at], known_names)) return at;
      if (!is_header(rows_[at])) continue;
      if (rows_[at].size() == numeric_.size()) return at;
      if (!wider) wider = at;
    }
    return wider;
  }

  static bool has_all(const Cells& row, const std::vector<std::string>& names) {
    if (names.empty()) return false;
    // Names that are numbers could be a sample's values, but hardly in the same order.
    if (std::ranges::all_of(names, is_number))
      return names.size() > 1 && !std::ranges::search(row, names, {}, text_in).empty();
    std::set<std::string> present;
    for (const std::string_view cell : row) present.insert(text_in(cell));
    return row.size() > 1 &&
           std::ranges::all_of(names, [&](const auto& name) { return present.contains(name); });
  }

  std::vector<Cells> rows_;
  std::vector<bool> numeric_;
  std::size_t first_sound_ = 0;
};

}  // namespace

TableLayout find_layout(const std::vector<std::string>& rows,
                        const std::vector<std::string>& known_names) {
  TableLayout layout = likeliest_grid(rows);
  if (layout.width > 0) Headings(rows, layout).apply(known_names, layout);
  return layout;
}

}  // namespace lockstep
