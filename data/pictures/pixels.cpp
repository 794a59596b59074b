#include "data/pictures/pixels.h"

#include <algorithm>

namespace lockstep {

Pixels Pixels::part(const Box& box) const {
  return {row(box.rows.begin) + box.columns.begin * column_step,
          {shape.channels, box.extent()},
          channel_step,
          row_step,
          column_step};
}

Pixels Pixels::upside_down() const {
  return {row(shape.extent.height - 1), shape, channel_step, -row_step, column_step};
}

Pixels Pixels::mirrored() const { return transposed().upside_down().transposed(); }

Pixels Pixels::transposed() const {
  return {data,
          {shape.channels, {shape.extent.width, shape.extent.height}},
          channel_step,
          column_step,
          row_step};
}

void Pixels::copy_planar(std::uint8_t* out) const {
  const Index width = shape.extent.width;
  const Index step = column_step;
  for (Index c = 0; c < shape.channels; ++c) {
    for (Index y = 0; y < shape.extent.height; ++y, out += width) {
      const std::uint8_t* from = row(y) + c * channel_step;
      if (step == 1) {
        std::copy_n(from, width, out);
      } else {
        for (Index x = 0; x < width; ++x) out[x] = from[x * step];
      }
    }
  }
}

Pixels Pixels::as_interleaved(std::vector<std::uint8_t>& storage) const {
  if (column_step == shape.channels && (channel_step == 1 || shape.channels == 1)) return *this;
  storage.resize(std::max<std::size_t>(storage.size(), shape.size()));
  const Index channels = shape.channels;
  const Index width = shape.extent.width;
  const Index step = column_step;
  for (Index y = 0; y < shape.extent.height; ++y) {
    for (Index c = 0; c < channels; ++c) {
      const std::uint8_t* from = row(y) + c * channel_step;
      std::uint8_t* to = storage.data() + y * width * channels + c;
      for (Index x = 0; x < width; ++x) to[x * channels] = from[x * step];
    }
  }
  return interleaved(storage.data(), shape);
}

}  // namespace lockstep
