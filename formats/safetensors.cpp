#include "formats/safetensors.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <cstring>
#include <nlohmann/json.hpp>

namespace lockstep {
namespace {

static_assert(std::endian::native == std::endian::little, "safetensors is little-endian");

using Json = nlohmann::json;
using HeaderSize = std::uint64_t;
constexpr HeaderSize most_header_bytes = 100'000'000;  // The format's own limit.
constexpr Index most_header_values = 1'000'000;        // Each takes the parser tens of bytes.

template <class Stored, class Convert>
Tensor decode(const std::string& name, const Json& entry, std::string_view bytes, Convert convert) {
  Tensor tensor{entry.at("shape").get<std::vector<Index>>(), {}};
  double wanted = sizeof(Stored);  // A double cannot wrap around.
  for (const Index size : tensor.dims) wanted *= size < 0 ? NAN : static_cast<double>(size);
  if (wanted != static_cast<double>(bytes.size())) {
    throw std::runtime_error(fmt::format("tensor '{}' has shape [{}] but {} bytes", name,
                                         fmt::join(tensor.dims, ", "), bytes.size()));
  }
  tensor.values.resize(bytes.size() / sizeof(Stored));
  for (std::size_t i = 0; i < tensor.values.size(); ++i) {
    Stored value{};
    std::memcpy(&value, bytes.data() + i * sizeof value, sizeof value);
    tensor.values[i] = static_cast<float>(convert(value));
  }
  return tensor;
}

void add_tensor(Safetensors& contents, const std::string& name, const Json& entry,
                std::string_view bytes) {
  const auto type = entry.at("dtype").get<std::string>();
  if (type == "F32") {
    contents.tensors[name] = decode<float>(name, entry, bytes, std::identity());
  } else if (type == "F64") {
    contents.tensors[name] = decode<double>(name, entry, bytes, std::identity());
  } else if (type == "F16") {
    contents.tensors[name] = decode<std::uint16_t>(name, entry, bytes, from_float16);
  } else if (type == "BF16") {
    contents.tensors[name] = decode<std::uint16_t>(name, entry, bytes, from_bfloat16);
  } else {
    contents.unread.push_back(name);
  }
}

/// From the first bytes of a file.
HeaderSize header_size(std::string_view start) {
  HeaderSize bytes = 0;
  if (start.size() <= sizeof bytes || start[sizeof bytes] != '{')
    throw std::runtime_error("it has no header");
  std::memcpy(&bytes, start.data(), sizeof bytes);
  if (bytes > most_header_bytes) throw std::runtime_error("its header is over the limit of 100 MB");
  return bytes;
}

void check_value_count(std::string_view header) {
  Index values = 0;
  bool quoted = false;
  for (std::size_t at = 0; at < header.size(); at += header[at] == '\\' ? 2 : 1) {
    const char letter = header[at];
    if (letter == '"') quoted = !quoted;
    if (!quoted && (letter == ',' || letter == '[' || letter == '{') &&
        ++values > most_header_values)
      throw std::runtime_error("its header has more than the limit of 1,000,000 values");
  }
}

Safetensors parse(std::string_view file) {
  const HeaderSize header_bytes = header_size(file);
  file.remove_prefix(sizeof header_bytes);
  if (header_bytes > file.size()) throw std::runtime_error("its header is cut short");
  check_value_count(file.substr(0, header_bytes));
  // The parser would take a zero byte for the end, and pass over what follows.
  if (file.find('\0') < header_bytes) throw std::runtime_error("its header holds a zero byte");
  Json header = Json::parse(file.substr(0, header_bytes));
  const std::string_view data = file.substr(header_bytes);

  Safetensors contents;
  if (header.contains("__metadata__")) header["__metadata__"].get_to(contents.metadata);
  header.erase("__metadata__");
  // In the order of their bytes, to see that the tensors cover the data exactly.
  std::multimap<std::pair<std::size_t, std::size_t>, std::string> places;
  for (const auto& [name, entry] : header.items()) {
    places.emplace(entry.at("data_offsets").get<std::pair<std::size_t, std::size_t>>(), name);
  }
  std::size_t covered = 0;
  for (const auto& [place, name] : places) {
    const auto [begin, end] = place;
    if (end > data.size()) throw std::runtime_error("it is cut short inside tensor '" + name + "'");
    if (begin != covered || end < begin) {
      throw std::runtime_error("tensor '" + name + "' is not where the one before it ends");
    }
    add_tensor(contents, name, header[name], data.substr(begin, end - begin));
    covered = end;
  }
  if (covered != data.size()) throw std::runtime_error("it has bytes after its last tensor");
  return contents;
}

}  // namespace

Safetensors read_safetensors(const Path& path) {
  const auto damaged = [&](const std::exception& cause) {
    return DamagedFile("{}: damaged, or not a safetensors file: {}", path.string(), cause.what());
  };
  try {
    // A large file of another kind is refused before it is read.
    std::array<char, sizeof(HeaderSize) + 1> start{};
    if (read_at(open_for_reading(path), 0, std::as_writable_bytes(std::span(start))))
      header_size({start.data(), start.size()});
    return parse(read_file(path));
  } catch (const InputError&) {
    throw;
  } catch (const Json::exception& cause) {
    throw damaged(cause);
  } catch (const std::runtime_error& cause) {
    throw damaged(cause);
  }
}

void write_safetensors(const Path& path, const Safetensors& contents) {
  Json header{{"__metadata__", contents.metadata}};
  std::vector<std::string_view> pieces(2);
  std::size_t offset = 0;
  for (const auto& [name, tensor] : contents.tensors) {
    const std::size_t bytes = tensor.values.size() * sizeof(float);
    header[name] = {
        {"dtype", "F32"}, {"shape", tensor.dims}, {"data_offsets", {offset, offset + bytes}}};
    pieces.emplace_back(reinterpret_cast<const char*>(tensor.values.data()), bytes);
    offset += bytes;
  }
  std::string text = header.dump();
  text.resize(round_up(text.size(), sizeof(HeaderSize)), ' ');  // Aligns the tensors.
  const HeaderSize size = text.size();
  pieces[0] = {reinterpret_cast<const char*>(&size), sizeof size};
  pieces[1] = text;
  write_atomically(path, pieces);
}

}  // namespace lockstep
