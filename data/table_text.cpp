#include "data/table_text.h"

#include <algorithm>
#include <array>
#include <bit>
#include <charconv>
#include <cmath>
#include <cstdint>
#include <cstring>

#include "core/text.h"

namespace lockstep {
namespace {

constexpr auto npos = std::string_view::npos;

template <class Number, std::size_t count>
constexpr std::array<Number, count> powers_of_ten = [] {
  std::array<Number, count> powers{1};
  for (std::size_t i = 1; i < count; ++i) powers[i] = 10 * powers[i - 1];
  return powers;
}();

/// Appends the digits at `at` to a number, and returns their end.
const char* add_digits(const char* at, const char* end, std::uint64_t& number) {
  for (; at != end && *at >= '0' && *at <= '9'; ++at) number = 10 * number + (*at - '0');
  return at;
}

/// The same, eight at a time, since a loop over a fraction's digits mispredicts their end.
[[gnu::always_inline]] inline const char* add_many_digits(const char* at, const char* end,
                                                          std::uint64_t& number) {
  static_assert(std::endian::native == std::endian::little);
  constexpr std::uint64_t each = 0x0101010101010101;
  while (end - at >= 8) {
    std::uint64_t word = 0;
    std::memcpy(&word, at, 8);
    word ^= '0' * each;
    const int count = std::countr_zero((word | (word + 0x76 * each)) & 0x80 * each) / 8;
    if (count == 0) return at;
    word <<= 64 - 8 * count;
    word = (word * 10 + (word >> 8U)) & 0x00ff00ff00ff00ff;
    word = (word * 100 + (word >> 16U)) & 0x0000ffff0000ffff;
    word = (word * 10000 + (word >> 32U)) & 0xffffffff;
    number = number * powers_of_ten<std::uint64_t, 9>[count] + word;
    at += count;
    if (count < 8) return at;
  }
  return add_digits(at, end, number);
}

[[gnu::noinline]] double read_long_number(std::string_view text) {
  std::string plain(text);
  std::ranges::replace(plain, ',', '.');
  double value = NAN;  // It stays so if the number is out of range.
  std::from_chars(plain.data(), plain.data() + plain.size(), value);
  return value;
}

std::string_view inside_quotes(std::string_view cell) {
  const bool quoted = cell.size() >= 2 && cell.starts_with('"') && cell.ends_with('"');
  return quoted ? trimmed(cell.substr(1, cell.size() - 2)) : cell;
}

/// Reads a number from `at` and gives its end, or null. std::from_chars knows no decimal comma,
/// and is slower.
[[gnu::always_inline]] inline const char* scan_number(const char* at, const char* end,
                                                      char decimal_mark, double& value) {
  if (at == end) return nullptr;
  const bool negative = *at == '-';
  const char* const start = at + static_cast<int>(negative);
  std::uint64_t mantissa = 0;
  at = add_digits(start, end, mantissa);
  std::ptrdiff_t digits = at - start;
  std::ptrdiff_t exponent = 0;
  if (at != end && *at == decimal_mark) {
    const char* const fraction = at + 1;
    at = add_many_digits(fraction, end, mantissa);
    exponent = fraction - at;
    digits -= exponent;
  }
  if (digits == 0) return nullptr;
  if (end - at >= 2 && (*at | ' ') == 'e') {
    const char* const first = at + (at[1] == '-' || at[1] == '+' ? 2 : 1);
    std::uint64_t power = 0;
    const char* const past = add_digits(first, end, power);
    if (past == first || past - first > 4) return nullptr;
    exponent += (at[1] == '-' ? -1 : 1) * static_cast<std::ptrdiff_t>(power);
    at = past;
  }

  // Within a few units in the last place of a double, which is far below a float's.
  constexpr const auto& powers = powers_of_ten<double, 64>;
  if (digits <= 19 && std::abs(exponent) < std::ssize(powers)) {
    value = static_cast<double>(mantissa);
    value = exponent <= 0 ? value / powers[-exponent] : value * powers[exponent];
  } else {
    value = read_long_number({start, at});
  }
  value = std::bit_cast<double>(std::bit_cast<std::uint64_t>(value) |
                                static_cast<std::uint64_t>(negative) << 63U);
  return at;
}

}  // namespace

std::size_t take_plain_numbers(std::string_view& row, char separator, char decimal_mark,
                               std::span<const int> places, std::span<float> numbers) {
  if (decimal_mark == separator) decimal_mark = '\n';  // It then shows only in quotes.
  const char* at = row.begin();
  const char* const end = row.end();
  std::size_t taken = 0;
  for (; taken < places.size() && places[taken] >= 0; ++taken) {
    while (at != end && *at == ' ') ++at;
    double value = 0;
    const char* const past = scan_number(at, end, decimal_mark, value);
    const auto number = static_cast<float>(value);
    if (past == nullptr || (past != end && *past != separator) || !std::isfinite(number)) break;
    numbers[places[taken]] = number;
    at = past == end ? end : past + 1;
  }
  row = {at, end};
  return taken;
}

std::optional<double> number_in(std::string_view cell, char decimal_mark) {
  cell = inside_quotes(cell);
  double value = 0;
  if (cell.starts_with('+') && !cell.starts_with("+-")) cell.remove_prefix(1);
  if (cell.empty() || scan_number(cell.begin(), cell.end(), decimal_mark, value) != cell.end() ||
      !std::isfinite(value)) {
    return std::nullopt;
  }
  return value;
}

std::size_t row_end(std::string_view text, char newline) {
  std::size_t end = text.find(newline);
  for (std::size_t at = 0; (at = text.substr(0, end).find('"', at)) != npos; ++at) {
    // One inside a word, such as an inch mark, opens nothing.
    if (at > 0 && !std::string_view(",;\t| \"").contains(text[at - 1])) continue;
    at = text.find('"', at + 1);
    if (at == npos) return npos;
    if (at > end) end = text.find(newline, at);
  }
  return end;
}

bool is_blank_row(std::string_view row) {
  return std::ranges::all_of(row, [](char letter) {
    return letter == ',' || letter == ';' || letter == ' ' || letter == '\t' || letter == '\r' ||
           letter == '|' || letter == '"';
  });
}

std::string_view take_cell(std::string_view& row, char separator) {
  row.remove_prefix(std::min(row.size(), row.find_first_not_of(' ')));
  std::size_t closed = 0;
  while (closed < row.size() && row[closed] == '"') {
    closed = std::min(row.size() - 1, row.find('"', closed + 1)) + 1;
  }
  const std::size_t end = std::min(row.size(), row.find(separator, closed));
  const std::string_view cell = trimmed(row.substr(0, end));
  row.remove_prefix(std::min(row.size(), end + 1));
  return inside_quotes(cell).empty() ? "" : cell;
}

std::vector<std::string_view> split_cells(std::string_view row, char separator, std::size_t most) {
  std::vector<std::string_view> cells;
  while (!row.empty() && cells.size() < most) cells.push_back(take_cell(row, separator));
  while (!cells.empty() && cells.back().empty() && row.empty()) cells.pop_back();
  return cells;
}

std::string text_in(std::string_view cell) {
  const std::string_view inside = inside_quotes(cell);
  if (inside.size() == cell.size()) return std::string(cell);
  std::string text;
  for (std::size_t i = 0; i < inside.size(); i += inside[i] == '"' ? 2 : 1) text += inside[i];
  return text;
}

}  // namespace lockstep
