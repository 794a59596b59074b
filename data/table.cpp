#include "data/table.h"

#include <algorithm>
#include <cmath>

#include "core/error.h"
#include "core/text.h"
#include "data/table_text.h"

namespace lockstep {
namespace {

/// Takes the first `end` bytes off `text` with their line end, and counts the lines that they span.
Table::Row take_row(std::string_view& text, std::size_t end, char newline, Index& line) {
  Table::Row row{text.substr(0, end), line++};
  text.remove_prefix(std::min(text.size(), row.text.size() + 1));
  for (std::size_t at = 0; (at = row.text.find(newline, at)) != std::string_view::npos; ++at)
    ++line;
  while (row.text.ends_with('\r')) row.text.remove_suffix(1);
  return row;
}

char newline_of(std::string_view text) {
  const std::size_t first_end = text.find_first_of("\r\n");
  const std::size_t after = text.find_first_not_of('\r', first_end);
  return first_end != std::string_view::npos &&
                 (after == std::string_view::npos || text[after] != '\n')
             ? '\r'
             : '\n';
}

/// As in 12,345, where the comma may as well part the thousands.
bool may_be_grouped(std::string_view cell) {
  cell = trimmed(cell, "\"+- ");
  const std::size_t comma = cell.find(',');
  return comma >= 1 && comma <= 3 && cell.size() == comma + 4 && cell[0] != '0';
}

/// Counts a row's numbers that have a decimal point, and those that surely have a decimal comma.
void count_marks(std::string_view row, char separator, Index& points, Index& commas) {
  if (!row.contains('.') && !row.contains(separator == ',' ? '"' : ',')) return;
  while (!row.empty()) {
    const std::string_view cell = take_cell(row, separator);
    const bool by_point = number_in(cell, '.').has_value();
    const bool by_comma = number_in(cell, ',').has_value();
    if (by_point && !by_comma) ++points;
    if (by_comma && !by_point && (separator == ';' || !may_be_grouped(cell))) ++commas;
  }
}

}  // namespace

Table::Table(const Path& path, const std::vector<std::string>& known_names, Console& console)
    : name_(path.string()) {
  if (std::filesystem::exists(path) && !std::filesystem::is_regular_file(path)) {
    throw InputError("{}: a table must be a file, not a folder, a pipe or a device", name_);
  }
  file_ = open_for_reading(path);
  mark_rows();
  settle_layout(known_names, console);
  decimal_mark_ = find_decimal_mark();
}

void Table::read(std::size_t offset, std::size_t bytes, std::string& text) const {
  text.resize(bytes);
  if (!read_at(file_, offset, std::as_writable_bytes(std::span(text)))) {
    throw InputError("{}: cannot read it all; it may have changed meanwhile", name_);
  }
}

void Table::mark_rows() {
  constexpr std::size_t spacing = 16 << 10;
  const std::size_t file_bytes = std::filesystem::file_size(name_);
  std::size_t block_bytes = 256 << 10;
  std::string block;
  read(0, std::min(block_bytes, file_bytes), block);
  if (block.contains('\0')) {
    throw InputError("{}: it is UTF-16, a workbook or not text at all; save it as CSV in UTF-8",
                     name_);
  }
  newline_ = newline_of(block);

  Mark at{block.starts_with("\xef\xbb\xbf") ? 3U : 0U, 0, 1};
  marks_.push_back(at);
  while (at.offset < file_bytes) {
    read(at.offset, std::min(block_bytes, file_bytes - at.offset), block);
    const std::size_t block_end = at.offset + block.size();
    std::string_view rest = block;
    while (!rest.empty()) {
      const std::size_t end = row_end(rest, newline_);
      if (std::min(end, rest.size()) > most_row_bytes) {
        throw InputError("{}:{}: the row is longer than the limit of {}, or has an unclosed quote",
                         name_, at.line, format_bytes(most_row_bytes));
      }
      if (end == std::string_view::npos && block_end < file_bytes) break;
      if (end == std::string_view::npos && rest.contains(newline_)) {
        throw InputError("{}:{}: a quote is never closed", name_, at.line);
      }
      if (!is_blank_row(take_row(rest, end, newline_, at.line).text)) ++at.row;
      at.offset = block_end - rest.size();
      if (at.offset - marks_.back().offset >= spacing) marks_.push_back(at);
    }
    if (rest.size() == block.size()) block_bytes *= 2;
  }
  marks_.push_back(at);
}

void Table::settle_layout(const std::vector<std::string>& known_names, Console& console) {
  std::vector<std::string> rows;
  std::vector<Index> lines;
  for (std::size_t bytes = 0;
       std::ssize(rows) < std::min<Index>(size(), 100) && (bytes < 1 << 18 || rows.size() < 4);) {
    visit({std::ssize(rows), std::ssize(rows) + 1}, [&](const Row& row) {
      bytes += rows.emplace_back(row.text).size();
      lines.push_back(row.line);
    });
  }
  layout_ = find_layout(rows, known_names);
  if (layout_.width > TableLayout::most_columns) {
    throw InputError("{}: it has more columns than the limit of {}", name_,
                     with_commas(TableLayout::most_columns));
  }
  if (layout_.width == 0 || size() == 0) {
    throw InputError("{}: no rows of numbers at its start; expected a sample on each row", name_);
  }
  if (headings() > 0) {
    const Index last = lines[headings() - 1];
    console.note("{}: {} as {}", name_,
                 headings() == 1 ? fmt::format("took line {}", last)
                                 : fmt::format("took lines {}-{}", lines[0], last),
                 names().empty() ? "a title" : "the header");
  }
}

/// The first rows that have fractions decide for all.
char Table::find_decimal_mark() const {
  constexpr Index step = 64;
  const char separator = layout_.separator;
  Index commas = 0;
  Index points = 0;
  for (Index first = 0; first < size() && commas + points == 0; first += step) {
    visit({first, std::min(size(), first + step)},
          [&](const Row& row) { count_marks(row.text, separator, points, commas); });
    if (separator == ',') break;  // Decimal commas are too rare there to read the whole file for.
  }
  return commas > points ? ',' : '.';
}

void Table::visit(Range samples, const std::function<void(const Row&)>& visitor) const {
  const Range wanted{samples.begin + headings(), samples.end + headings()};
  std::string text;
  for (auto mark = std::ranges::upper_bound(marks_, wanted.begin, {}, &Mark::row) - 1;
       mark->row < wanted.end; ++mark) {
    read(mark->offset, mark[1].offset - mark->offset, text);
    std::string_view rest = text;
    Index line = mark->line;
    for (Index at = mark->row; at < std::min(wanted.end, mark[1].row);) {
      if (rest.empty()) throw InputError("{}: it changed while it was read", name_);
      const Row row = take_row(rest, row_end(rest, newline_), newline_, line);
      if (!is_blank_row(row.text) && at++ >= wanted.begin) visitor(row);
    }
  }
}

void Table::read_numbers(const Row& row, const Places& places, std::span<float> numbers) const {
  const char separator = layout_.separator;
  std::string_view rest = row.text;
  for (std::size_t column = 0; column < places.size(); ++column) {
    column += take_plain_numbers(rest, separator, decimal_mark_, std::span(places).subspan(column),
                                 numbers);
    if (column == places.size()) break;
    const std::string_view cell = take_cell(rest, separator);
    if (places[column] >= 0)
      numbers[places[column]] = slow_number(row, static_cast<int>(column), cell);
  }
  if (!is_blank_row(rest)) {
    throw InputError("{}:{}: the row has more cells than the {} of {}; quote any that hold '{}'",
                     name_, row.line, width(), names().empty() ? "the others" : "the header",
                     printable({&separator, 1}));
  }
}

float Table::slow_number(const Row& row, int column, std::string_view cell) const {
  const std::optional<double> value = number(cell);
  if (value && std::isfinite(static_cast<float>(*value))) return static_cast<float>(*value);
  if (cell.empty()) this->cell(row, column);
  std::string cure = "; correct the row, or leave the column out with --ignore";
  if (value) cure = " within the range of 32-bit floats";
  if (!value && cell.find_first_of(".,") != std::string_view::npos &&
      text_in(cell).find_first_not_of("+-0123456789.,") == std::string_view::npos) {
    cure =
        fmt::format(" with '{}' as its decimal mark, and no mark between thousands", decimal_mark_);
  }
  fail(row, column,
       fmt::format("is '{}'; expected a number{}", printable(text_in(cell).substr(0, 60)), cure));
}

std::string_view Table::cell(const Row& row, int column) const {
  std::string_view rest = row.text;
  for (int c = 0; c < column; ++c) take_cell(rest, layout_.separator);
  const std::string_view found = take_cell(rest, layout_.separator);
  if (found.empty()) fail(row, column, "is missing; fill it in, or remove the row");
  return found;
}

std::optional<double> Table::number(std::string_view cell) const {
  return number_in(cell, decimal_mark_);
}

void Table::fail(const Row& row, int column, std::string_view complaint) const {
  throw InputError("{}:{}: {} {}", name_, row.line, describe(column), complaint);
}

std::string Table::describe(int column) const {
  const bool named = !names().empty() && names()[column] != std::to_string(column + 1);
  return fmt::format("column {}{}", column + 1, named ? " ('" + names()[column] + "')" : "");
}

std::vector<int> Table::find_columns(const std::vector<std::string>& words,
                                     std::string_view option) const {
  std::vector<int> columns;
  for (const std::string& typed : words) {
    const std::string word(trimmed(typed));
    const bool exact = std::ranges::contains(names(), word);
    const std::size_t before = columns.size();
    for (int c = 0; c < std::ssize(names()); ++c) {
      if (exact ? names()[c] == word : lower_case(names()[c]) == lower_case(word))
        columns.push_back(c);
    }
    if (columns.size() > before + 1) {
      throw InputError("{}: {} '{}' is the name of several columns; give its number", name_, option,
                       word);
    }
    if (columns.size() > before) continue;
    const std::size_t dash = word.find('-');
    const double first = number_in(word.substr(0, dash)).value_or(0);
    const double last = number_in(word.substr(dash + 1)).value_or(0);
    if (first < 1 || last < first || last > width() || word.contains('.')) {
      throw InputError("{}: {} '{}' is no column's name, nor a number from 1 to {}{}", name_,
                       option, word, width(), width() <= 100 ? suggest(word, names()) : "");
    }
    for (auto c = static_cast<int>(first); c <= last; ++c) columns.push_back(c - 1);
  }
  return columns;
}

std::vector<int> Table::columns_without(const std::vector<int>& left_out) const {
  const Places out = places_of(left_out);
  const Places spare = places_of(layout_.spare);
  std::vector<int> columns;
  for (int c = 0; c < width(); ++c) {
    if (out[c] < 0 && spare[c] < 0) columns.push_back(c);
  }
  return columns;
}

Table::Places Table::places_of(const std::vector<int>& columns) const {
  Places places(width(), -1);
  for (int place = 0; const int column : columns) places[column] = place++;
  return places;
}

}  // namespace lockstep
