#pragma once

#include <fmt/format.h>

#include <cmath>
#include <string>
#include <string_view>

#include "core/text.h"

namespace lockstep {

/// Stays text in an element and in a quoted attribute. Past `limit` bytes it is cut.
inline std::string escaped(std::string_view text, std::size_t limit = 300) {
  const std::string readable = is_utf8(text) ? std::string(text) : printable(text);
  std::string html;
  for (std::size_t i = 0; i < readable.size(); ++i) {
    const auto byte = static_cast<unsigned char>(readable[i]);
    if (i >= limit && (byte & 0xC0U) != 0x80) return html + "…";
    if (std::string_view("&<>\"'").contains(readable[i])) {
      html += fmt::format("&#{};", byte);
    } else {
      html += byte < ' ' && byte != '\n' ? ' ' : readable[i];
    }
  }
  return html;
}

inline std::string percent(double share, int decimals = 1) {
  return std::isfinite(share) ? fmt::format("{:.{}f}%", 100 * share, decimals) : "–";
}

/// A heading, a remark and a body, all of them HTML already.
inline std::string card(std::string_view title, std::string_view remark, std::string_view body,
                        bool wide = false) {
  return fmt::format("<div class='card{}'><h3>{}</h3><p class=remark>{}</p>\n{}</div>\n",
                     wide ? " wide" : "", title, remark, body);
}

/// An entry of a legend, in the colour of class `c<color>`.
inline std::string key(int color, std::string_view label) {
  return fmt::format("<span class='key c{}'>{}</span> ", color, label);
}

}  // namespace lockstep
