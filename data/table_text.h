#pragma once

#include <cstddef>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

// The rows, cells and numbers of a table's text.
namespace lockstep {

/// Takes cells off a row for as long as they are bare floats and have places, which are in
/// `numbers`. Returns how many.
std::size_t take_plain_numbers(std::string_view& row, char separator, char decimal_mark,
                               std::span<const int> places, std::span<float> numbers);
/// A cell that is a finite number and nothing else, in quotes or not.
std::optional<double> number_in(std::string_view cell, char decimal_mark = '.');

/// Where the first row of `text` ends, or npos. A line end in quotes ends no row.
std::size_t row_end(std::string_view text, char newline);
/// Whether it has nothing but separators.
bool is_blank_row(std::string_view row);

/// Takes the first cell off a row, with its separator. The cell keeps its quotes, but not the
/// blanks around it. A space as the separator stands for any run of them.
std::string_view take_cell(std::string_view& row, char separator);
/// Without the empty ones at the end, and no more than `most`.
std::vector<std::string_view> split_cells(std::string_view row, char separator, std::size_t most);
/// What a cell says, without its quotes.
std::string text_in(std::string_view cell);

}  // namespace lockstep
