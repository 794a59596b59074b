#include "core/text.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <array>
#include <cctype>
#include <cmath>
#include <numeric>
#include <ranges>
#include <utility>

namespace lockstep {
namespace {

std::size_t edit_distance(std::string_view a, std::string_view b) {
  std::vector<std::size_t> row(b.size() + 1);
  std::ranges::iota(row, 0);
  for (const char letter : a) {
    std::size_t diagonal = row[0]++;
    for (std::size_t j = 1; j < row.size(); ++j) {
      const std::size_t replaced = diagonal + (letter == b[j - 1] ? 0 : 1);
      diagonal = std::exchange(row[j], std::min({replaced, row[j] + 1, row[j - 1] + 1}));
    }
  }
  return row.back();
}

}  // namespace

std::string lower_case(std::string_view text) {
  std::string lower(text);
  for (char& letter : lower) {
    letter = static_cast<char>(std::tolower(static_cast<unsigned char>(letter)));
  }
  return lower;
}

std::vector<std::string> split(std::string_view text, char separator) {
  std::vector<std::string> parts;
  for (const auto part : std::views::split(text, separator)) {
    parts.emplace_back(part.begin(), part.end());
  }
  return parts;
}

std::string_view trimmed(std::string_view text, std::string_view letters) {
  text.remove_prefix(std::min(text.size(), text.find_first_not_of(letters)));
  return text.substr(0, text.find_last_not_of(letters) + 1);
}

std::string printable(std::string_view text) {
  const std::string quoted = fmt::format("{:?}", text);
  return quoted.substr(1, quoted.size() - 2);
}

bool is_utf8(std::string_view text) {
  std::string high(text);
  for (char& letter : high) letter = static_cast<unsigned char>(letter) < 0x80 ? ' ' : letter;
  return !printable(high).contains("\\x");
}

std::string suggest(std::string_view word, const std::vector<std::string>& choices) {
  const std::string lower = lower_case(word);
  const auto distance = [&](const std::string& choice) {
    // Letters that changed places count as one slip.
    return std::ranges::is_permutation(lower, choice) ? 1 : edit_distance(lower, choice);
  };
  const auto closest = std::ranges::min_element(choices, {}, distance);
  if (closest == choices.end()) return "";
  if (distance(*closest) <= (word.size() + 1) / 3) {
    return fmt::format(" (did you mean '{}'?)", *closest);
  }
  return fmt::format(" (expected one of: {})", fmt::join(choices, ", "));
}

std::string with_commas(Index number) { return fmt::format("{}", fmt::group_digits(number)); }

std::string counted(Index number, std::string_view noun) {
  return fmt::format("{} {}{}", with_commas(number), noun, number == 1 ? "" : "s");
}

std::string format_bytes(std::size_t bytes) {
  if (bytes < 1024) return fmt::format("{} B", bytes);
  constexpr std::array units{"KiB", "MiB", "GiB", "TiB"};
  double size = static_cast<double>(bytes) / 1024;
  std::size_t unit = 0;
  for (; size >= 1024 && unit + 1 < units.size(); ++unit) size /= 1024;
  return fmt::format("{:.1f} {}", size, units[unit]);
}

std::string format_duration(double seconds) {
  if (seconds < 59.95) return fmt::format("{:.1f}s", seconds);
  const Index whole = std::llround(seconds);
  if (whole < 3600) return fmt::format("{}m{:02}s", whole / 60, whole % 60);
  return fmt::format("{}h{:02}m", whole / 3600, whole / 60 % 60);
}

}  // namespace lockstep
