#include "data/shelf.h"

#include "core/error.h"

namespace lockstep {

std::optional<Shelf> measure_shelf(const Source& source, const Preparation& preparation,
                                   std::size_t most_bytes) {
  CheckedReader reader(source, preparation);
  Shelf shelf;
  try {
    for (Index sample = 0; sample < source.size(); ++sample) {
      const Record record = reader.read(sample);
      const Extent extent = preparation.input.flat() ? Extent{} : record.shape.extent;
      shelf.pictures.push_back({static_cast<Index>(shelf.bytes), extent, record.label});
      shelf.bytes += record.pixels.size();
      if (record.encoded || record.type != DataType::uint8 || shelf.bytes > most_bytes) {
        return std::nullopt;
      }
    }
  } catch (const InputError&) {
    return std::nullopt;  // The loader reports a bad record at its step, and saves those before.
  }
  return shelf;
}

void fill_shelf(const Source& source,
                const std::function<void(std::size_t, std::span<const std::byte>)>& put) {
  const std::unique_ptr<SourceReader> reader = source.reader();
  std::vector<std::byte> piece;
  std::size_t offset = 0;
  for (Index sample = 0; sample < source.size(); ++sample) {
    const Record record = reader->read(sample);
    piece.insert(piece.end(), record.pixels.begin(), record.pixels.end());
    if (piece.size() >= 16 << 20 || sample + 1 == source.size()) {
      put(offset, piece);
      offset += piece.size();
      piece.clear();
    }
  }
}

}  // namespace lockstep
