#pragma once

#include <array>
#include <cstddef>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "core/row_info.h"
#include "data/draws.h"
#include "data/pictures/cutter.h"
#include "data/source.h"

namespace lockstep {

/// The labels that a model can learn, and the layer that sets that limit.
struct LabelRule {
  int classes = 0;
  std::string layer;
  /// The model's number for each of a dataset's labels; empty if they are the same.
  std::vector<std::int32_t> renumbered{};
  /// The loss takes a number for each output: a record's targets, or else its label.
  bool by_targets = false;
  bool probabilities = false;  ///< Those must lie from 0 to 1.
  bool labelled = true;        ///< The labels stand for classes.
};

class KeptRows;

/// All that turns a record into a row of a batch.
struct Preparation {
  Shape input;
  std::optional<LabelRule> labels{};  ///< Without it, labels are not read.
  Framing framing{};
  Augmentation augmentation{};
  std::vector<std::uint8_t> mean_color{};  ///< What erasing leaves, per channel.
  Random random = Random();
  std::shared_ptr<KeptRows> kept{};  ///< If there are any, a Loader uses them, and no threads.

  bool by_targets() const { return labels && labels->by_targets; }
};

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

  /// Throws if the sample does not suit the model, as far as that shows without decoding it.
  Record read(Index sample);
  /// `partner` is the sample that mixup or cutmix may blend in, or -1.
  RowInfo make(Index sample, Index partner, Index epoch, std::span<std::byte> out, int view = 0);

  /// Of the sample that was last read, if the labels are by_targets.
  std::span<const float> targets() const { return targets_; }

  // These leave the work to a device. They suit an augmentation that only moves pixels.
  RowInfo describe(Index sample, Index epoch, const Shelf::Picture& picture, PictureCut& cut) const;
  /// Puts into `room` just the part of the picture that the cut needs, or if that cannot be, the
  /// finished row.
  RowInfo stage(Index sample, Index epoch, std::span<std::byte> room, PictureCut& cut);

 private:
  /// The part of a picture within `bounds` is resized to `size`, of which the input is a `window`.
  struct Frame {
    Box bounds, size, window;
    Placement placement;
  };
  /// A sample before mixing. Partners are neighbours in a batch, so each is made only once.
  struct Unmixed {
    Index sample = -1;
    Index epoch = -1;
    RowInfo info;
    std::vector<std::uint8_t> pixels;
  };

  void take_targets(Index sample, const LabelRule& rule, Record& record);
  Frame choose_frame(Extent picture, Draws draws) const;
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
  std::unique_ptr<SourceReader> reader_;
  Cutter cutter_;
  std::vector<std::uint8_t> whole_;
  std::array<Unmixed, 2> pair_;
  int view_ = 0;  ///< The centre, four corners, and then the same mirrored.
  float label_target_ = 0;
  std::span<const float> targets_;
};

}  // namespace lockstep
