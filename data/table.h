#pragma once

#include <functional>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "core/console.h"
#include "core/files.h"
#include "core/portable.h"
#include "data/table_layout.h"

namespace lockstep {

/// A CSV file, or one like it, with a sample on each row. It stays on disk, and many threads may
/// read it at once. Columns count from 0 here, and from 1 for the user.
class Table {
 public:
  static constexpr std::size_t most_row_bytes = 16 << 20;

  struct Row {
    std::string_view text;
    Index line;
  };
  /// For each column, where its number goes, or -1.
  using Places = std::vector<int>;

  /// `known_names` help to find the header.
  Table(const Path& path, const std::vector<std::string>& known_names, Console& console);

  const std::string& name() const { return name_; }
  Index size() const { return marks_.back().row - headings(); }
  int width() const { return static_cast<int>(layout_.width); }
  /// Empty without a header.
  const std::vector<std::string>& names() const { return layout_.names; }
  /// "column 3 ('age')"
  std::string describe(int column) const;

  /// The columns that an option names: each by its name, its number, or a range such as 3-7.
  std::vector<int> find_columns(const std::vector<std::string>& words,
                                std::string_view option) const;
  /// All but those, and but the ones that hold no data.
  std::vector<int> columns_without(const std::vector<int>& left_out) const;
  Places places_of(const std::vector<int>& columns) const;

  void visit(Range samples, const std::function<void(const Row&)>& visitor) const;
  /// Throws unless each cell that has a place is a number, and the row has no cell too many.
  void read_numbers(const Row& row, const Places& places, std::span<float> numbers) const;
  /// Throws if it is empty.
  std::string_view cell(const Row& row, int column) const;
  std::optional<double> number(std::string_view cell) const;
  [[noreturn]] void fail(const Row& row, int column, std::string_view complaint) const;

 private:
  /// The start of a line. `row` counts those before it that are not blank.
  struct Mark {
    std::size_t offset;
    Index row;
    Index line;
  };

  Index headings() const { return static_cast<Index>(layout_.headings); }
  void read(std::size_t offset, std::size_t bytes, std::string& text) const;
  void mark_rows();
  void settle_layout(const std::vector<std::string>& known_names, Console& console);
  char find_decimal_mark() const;
  float slow_number(const Row& row, int column, std::string_view cell) const;

  std::string name_;
  Descriptor file_;
  char newline_ = '\n';
  char decimal_mark_ = '.';
  std::vector<Mark> marks_;  ///< One every few pages, and one at the end.
  TableLayout layout_;
};

}  // namespace lockstep
