#pragma once

#include <cstddef>
#include <string>
#include <string_view>
#include <vector>

#include "core/portable.h"

namespace lockstep {

std::string lower_case(std::string_view text);
std::vector<std::string> split(std::string_view text, char separator);

std::string_view trimmed(std::string_view text, std::string_view letters = " \t\r");
/// With control characters and bytes that are not UTF-8 escaped, so that it stays on one line.
std::string printable(std::string_view text);
bool is_utf8(std::string_view text);

/// " (did you mean 'kernel'?)" if a choice is close to `word`, otherwise a list of them all.
std::string suggest(std::string_view word, const std::vector<std::string>& choices);

/// "60,000"
std::string with_commas(Index number);
/// "1 rank", "2 ranks"
std::string counted(Index number, std::string_view noun);
/// "1.6 MiB"
std::string format_bytes(std::size_t bytes);
/// "8.2s", "3m05s", "2h10m"
std::string format_duration(double seconds);

}  // namespace lockstep
