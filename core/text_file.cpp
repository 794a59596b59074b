#include "core/text_file.h"

#include <algorithm>
#include <cstdint>

#include "core/error.h"

namespace lockstep {
namespace {

/// Notepad, PowerShell and Excel write it. iconv would need modules that a bundle lacks.
std::string from_utf16(std::string_view bytes) {
  const std::size_t high = bytes[0] == '\xfe' ? 0 : 1;
  const auto unit = [&](std::size_t at) -> std::uint32_t {
    return 256U * static_cast<std::uint8_t>(bytes[at + high]) +
           static_cast<std::uint8_t>(bytes[at + 1 - high]);
  };
  std::string text;
  for (std::size_t at = 2; at + 1 < bytes.size(); at += 2) {
    std::uint32_t code = unit(at);
    if (code >> 10U == 0x36 && at + 3 < bytes.size()) {  // A surrogate pair.
      at += 2;
      code = 0x10000 + ((code & 0x3ffU) << 10U | (unit(at) & 0x3ffU));
    }
    unsigned more = 0;
    for (const std::uint32_t bound : {0x80, 0x800, 0x10000}) more += code >= bound ? 1 : 0;
    text += static_cast<char>(more == 0 ? code : 0xff80U >> more | code >> 6 * more);
    while (more-- > 0) text += static_cast<char>(0x80U | (code >> 6 * more & 0x3fU));
  }
  return text;
}

}  // namespace

std::string read_text(const Path& path, std::size_t limit) {
  std::string text = read_file(path, limit);
  if (text.starts_with("\xff\xfe") || text.starts_with("\xfe\xff")) text = from_utf16(text);
  if (text.contains('\0')) {
    throw InputError("{}: it is not text, or is in an unknown encoding; save it as UTF-8",
                     path.string());
  }
  if (text.starts_with("\xef\xbb\xbf")) text.erase(0, 3);
  if (!text.contains('\n')) std::ranges::replace(text, '\r', '\n');
  return text;
}

}  // namespace lockstep
