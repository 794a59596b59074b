#include "data/pictures/cutter.h"

#include <algorithm>

namespace lockstep {
namespace {

Sampling within_patch(const Sampling& sampling, Index origin, int shrink) {
  return {(sampling.start - static_cast<double>(origin)) / shrink, sampling.step / shrink,
          sampling.count};
}

}  // namespace

Cut Cut::of(const Box& bounds, const Box& size, const Box& window) {
  const auto along = [](Range before, Range after, Range part) {
    const double step = static_cast<double>(before.size()) / static_cast<double>(after.size());
    return Sampling{static_cast<double>(before.begin) + static_cast<double>(part.begin) * step,
                    step, static_cast<int>(part.size())};
  };
  return {bounds, along(bounds.rows, size.rows, window.rows),
          along(bounds.columns, size.columns, window.columns)};
}

Box resized_size(Extent picture, const std::vector<int>& resize) {
  if (resize.size() == 2) return Box::of({resize[0], resize[1]});
  const Index shorter = std::min(picture.height, picture.width);
  return {{0, Index{resize[0]} * picture.height / shorter},
          {0, Index{resize[0]} * picture.width / shorter}};
}

Extent Cutter::open(const Record& record) {
  record_ = record;
  if (!record.encoded) return record.shape.extent;
  return decoder_.open({reinterpret_cast<const char*>(record.pixels.data()), record.pixels.size()});
}

void Cutter::cut(const Cut& cut, int channels, Interpolation interpolation, std::uint8_t* out) {
  const Box box{cut.down.reach({0, cut.down.count}, cut.bounds.rows, interpolation),
                cut.across.reach({0, cut.across.count}, cut.bounds.columns, interpolation)};
  PictureDecoder::Patch patch;
  if (record_.encoded) {
    // The filter is left at least a halving, so that it, and not the decoder's, shapes the result.
    const auto shrink = static_cast<int>(std::min(cut.down.step, cut.across.step) / 2);
    patch = decoder_.decode(box, shrink, channels);
  } else {
    const auto* bytes = reinterpret_cast<const std::uint8_t*>(record_.pixels.data());
    patch = {Pixels::planar(bytes, record_.shape).part(box), box.rows.begin, box.columns.begin};
  }
  resampler_.run(patch.pixels, within_patch(cut.down, patch.top, patch.shrink),
                 within_patch(cut.across, patch.left, patch.shrink), interpolation, out);
}

}  // namespace lockstep
