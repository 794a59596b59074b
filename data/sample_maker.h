#pragma once

#include <array>
#include <cstddef>
#include <span>
#include <string_view>
#include <vector>

#include "core/row_info.h"
#include "data/checked_reader.h"
#include "data/draws.h"
#include "data/pictures/cutter.h"

namespace lockstep {

/// Where the pictures lie of a source that a device holds whole.
struct Shelf {
  struct Picture {
    Index offset;
    Extent extent;
    std::int32_t label;
  };

  std::vector<Picture> pictures;
  std::size_t bytes = 0;
};

/// Makes rows of a batch, for one thread. Its draws depend only on the seed, the epoch and the
/// sample's number.
class SampleMaker {
 public:
  SampleMaker(const Source& source, const Preparation& preparation);

  /// `partner` is the sample that mixup or cutmix may blend in, or -1.
  RowInfo make(Index sample, Index partner, Index epoch, std::span<std::byte> out, int view = 0);

  std::span<const float> targets() const { return reader_.targets(); }

  // These leave the work to a device. They suit an augmentation that only moves pixels.
  RowInfo describe(Index sample, Index epoch, const Shelf::Picture& picture, PictureCut& cut) const;
  /// Puts into `room` just the part of the picture that the cut needs, or if that cannot be, the
  /// finished row.
  RowInfo stage(Index sample, Index epoch, std::span<std::byte> room, PictureCut& cut);

 private:
  /// A sample before mixing. Partners are neighbours in a batch, so each is made only once.
  struct Unmixed {
    Index sample = -1;
    Index epoch = -1;
    RowInfo info;
    std::vector<std::uint8_t> pixels;
  };

  bool flips(Index sample, Index epoch, Placement& placement) const;
  Draws draws(std::string_view purpose, Index sample, Index epoch) const;
  RowInfo make_unmixed(Index sample, Index epoch, std::uint8_t* out);
  const Unmixed& unmixed(Index wanted, Index epoch, Index keep);
  Placement frame(const Record& record, Draws draws, std::uint8_t* out);
  void crop_padded(Extent picture, const Box& size, const Box& window, std::uint8_t* out);
  void jitter(Draws draws, std::uint8_t* out) const;

  const Source& source_;
  const Preparation& preparation_;
  const Shape& input_ = preparation_.input;
  const Augmentation& augmentation_ = preparation_.augmentation;
  CheckedReader reader_;
  Cutter cutter_;
  std::vector<std::uint8_t> whole_;
  std::array<Unmixed, 2> pair_;
  int view_ = 0;  ///< The centre, four corners, and then the same mirrored.
};

}  // namespace lockstep
