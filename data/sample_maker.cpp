#include "data/sample_maker.h"

#include <algorithm>
#include <cmath>
#include <cstring>

#include "core/text.h"
#include "data/pictures/color.h"

namespace lockstep {
namespace {

/// Calls visit(channel, offset, count) for each row of a box in a C, H, W picture.
template <class Visit>
void for_each_run(const Shape& shape, const Box& box, const Visit& visit) {
  for (Index c = 0; c < shape.channels; ++c) {
    for (Index y = box.rows.begin; y < box.rows.end; ++y) {
      visit(c, (c * shape.extent.height + y) * shape.extent.width + box.columns.begin,
            box.columns.size());
    }
  }
}

/// Eight bytes at a time, which std::reverse does not do.
void mirror(std::uint8_t* first, std::uint8_t* past) {
  for (std::array<std::uint64_t, 2> ends{}; past - first >= 16; first += 8, past -= 8) {
    std::memcpy(ends.data(), first, 8);
    std::memcpy(&ends[1], past - 8, 8);
    ends = {__builtin_bswap64(ends[1]), __builtin_bswap64(ends[0])};
    std::memcpy(first, ends.data(), 8);
    std::memcpy(past - 8, &ends[1], 8);
  }
  std::reverse(first, past);
}

Placement placement_of(const Box& part, const Box& whole) {
  const auto share = [](Index amount, Range all) {
    return static_cast<float>(amount) / static_cast<float>(all.size());
  };
  return {share(part.rows.begin, whole.rows), share(part.columns.begin, whole.columns),
          share(part.rows.size(), whole.rows), share(part.columns.size(), whole.columns)};
}

AxisCut axis_cut(Range bounds, Range size, Range window) {
  const double step = static_cast<double>(bounds.size()) / static_cast<double>(size.size());
  return {bounds,
          {static_cast<double>(bounds.begin), step, static_cast<int>(size.size())},
          window.begin};
}

/// The picture's size once resized. It grows further if it would not cover the input.
Box covering_size(Extent picture, Extent input, const Framing& framing) {
  if (framing.crops()) {
    const Box size = framing.keep_size ? Box::of(picture) : resized_size(picture, framing.resize);
    if (size.rows.end >= input.height && size.columns.end >= input.width) return size;
  }
  return {{0, std::max<Index>(input.height, Index{input.width} * picture.height / picture.width)},
          {0, std::max<Index>(input.width, Index{input.height} * picture.width / picture.height)}};
}

/// What keeps a record from feeding the model, or nothing.
std::string misfit(const Record& record, const Preparation& preparation) {
  const Shape& input = preparation.input;
  const bool resizes = preparation.framing.crops();
  const auto shapes = [&](std::string_view cure) {
    return fmt::format("is {}, but model.input is {}{}",
                       record.encoded ? "an encoded picture" : to_string(record.shape),
                       to_string(input), cure);
  };
  if (record.encoded) {
    const bool fits = !input.flat() && (input.channels == 1 || input.channels == 3);
    return fits ? "" : shapes("; pictures need [1 or 3, height, width]");
  }
  if (record.type != DataType::uint8 && preparation.augmentation.any()) {
    return "holds floats, but data.augment works on bytes";
  }
  if (input.flat() ? input.size() == record.shape.size() : input == record.shape) return "";
  if (input.flat() || record.type != DataType::uint8 || record.shape.channels != input.channels) {
    return shapes("");
  }
  return resizes ? "" : shapes("; to resize and crop it, set data.resize");
}

}  // namespace

SampleMaker::SampleMaker(const Source& source, const Preparation& preparation)
    : source_(source), preparation_(preparation), reader_(source.reader()) {}

Record SampleMaker::read(Index sample) {
  Record record = reader_->read(sample);
  if (const std::string complaint = misfit(record, preparation_); !complaint.empty()) {
    throw InputError("{} {}", source_.subject(sample), complaint);
  }
  if (!preparation_.labels) {
    record.label = 0;
    return record;
  }
  const LabelRule& rule = *preparation_.labels;
  if (record.label >= 0 && record.label < std::ssize(rule.renumbered)) {
    record.label = rule.renumbered[record.label];
  }
  if (rule.by_targets) take_targets(sample, rule, record);
  // A single output tells two classes apart.
  if (record.label < 0 || record.label >= std::max(rule.classes, rule.by_targets ? 2 : 1)) {
    throw InputError("{} has label {}, but '{}' has {} (labels 0-{})", source_.subject(sample),
                     record.label, rule.layer, counted(rule.classes, "output"), rule.classes - 1);
  }
  return record;
}

void SampleMaker::take_targets(Index sample, const LabelRule& rule, Record& record) {
  label_target_ = static_cast<float>(record.label);
  targets_ = record.targets.empty() ? std::span(&label_target_, 1) : record.targets;
  if (std::ssize(targets_) != rule.classes) {
    throw InputError("{} has {}, but '{}' has {}", source_.subject(sample),
                     counted(std::ssize(record.targets), "target"), rule.layer,
                     counted(rule.classes, "output"));
  }
  for (const float target : targets_) {
    if (rule.probabilities && (target < 0 || target > 1)) {
      throw InputError(
          "{} has a target of {}, but binary_cross_entropy needs 0 to 1; use the loss mse",
          source_.subject(sample), target);
    }
  }
  if (!rule.labelled) record.label = 0;
}

Draws SampleMaker::draws(std::string_view purpose, Index sample, Index epoch) const {
  return Draws(preparation_.random.child(epoch).child(sample).child(purpose));
}

RowInfo SampleMaker::make(Index sample, Index partner, Index epoch, std::span<std::byte> out,
                          int view) {
  view_ = view;
  auto* bytes = reinterpret_cast<std::uint8_t*>(out.data());
  if (!augmentation_.mixes()) return make_unmixed(sample, epoch, bytes);

  const Unmixed& own = unmixed(sample, epoch, partner);
  std::ranges::copy(own.pixels, bytes);
  RowInfo info = own.info;
  Draws mixing = draws("mix", sample, epoch);
  if (partner < 0 || !mixing.chance(augmentation_.mix_chance)) return info;

  const Unmixed& other = unmixed(partner, epoch, sample);
  const std::uint8_t* theirs = other.pixels.data();
  info.mixed_label = other.info.label;
  if (augmentation_.cutmix > 0 && (augmentation_.mixup == 0 || mixing.chance(0.5))) {
    const Box box = mixing.paste_box(mixing.beta(augmentation_.cutmix), input_.extent);
    for_each_run(input_, box, [&](Index /*channel*/, Index at, Index count) {
      std::copy_n(theirs + at, count, bytes + at);
    });
    info.mixed_share =
        static_cast<float>(box.extent().area()) / static_cast<float>(input_.extent.area());
  } else {
    constexpr unsigned one = 1U << 16U;
    const auto share = static_cast<unsigned>(std::lround(mixing.beta(augmentation_.mixup) * one));
    for (std::size_t i = 0, size = out.size(); i < size; ++i) {
      bytes[i] =
          static_cast<std::uint8_t>((bytes[i] * (one - share) + theirs[i] * share + one / 2) / one);
    }
    info.mixed_share = static_cast<float>(share) / one;
  }
  return info;
}

const SampleMaker::Unmixed& SampleMaker::unmixed(Index wanted, Index epoch, Index keep) {
  for (const Unmixed& made : pair_) {
    if (made.sample == wanted && made.epoch == epoch) return made;
  }
  Unmixed& spare = pair_[pair_[0].sample == keep && pair_[0].epoch == epoch ? 1 : 0];
  spare.pixels.resize(input_.size());
  spare.info = make_unmixed(wanted, epoch, spare.pixels.data());
  spare.sample = wanted;
  spare.epoch = epoch;
  return spare;
}

RowInfo SampleMaker::make_unmixed(Index sample, Index epoch, std::uint8_t* out) {
  const Record record = read(sample);
  RowInfo info{record.label};
  const bool reframed =
      preparation_.framing.crops() || augmentation_.crop || augmentation_.resized_crop.enabled;
  if (record.encoded || (reframed && record.type == DataType::uint8)) {
    try {
      info.placement = frame(record, draws("frame", sample, epoch), out);
    } catch (const BrokenPicture& broken) {
      throw InputError("{} {}", source_.subject(sample), broken.what());
    }
  } else {
    std::memcpy(out, record.pixels.data(), record.pixels.size());
  }

  const ChannelOrder order = record.encoded ? ChannelOrder::rgb : source_.raw_order();
  if (input_.channels == 3 && opposite(order, preparation_.framing.order)) {
    const Index plane = input_.extent.area() * static_cast<Index>(size_of(record.type));
    std::swap_ranges(out, out + plane, out + 2 * plane);
  }
  if (flips(sample, epoch, info.placement)) {
    if (record.type != DataType::uint8)
      throw InputError("{} holds floats, but data.test_views works on bytes",
                       source_.subject(sample));
    for_each_run(input_, Box::of(input_.extent), [&](Index /*channel*/, Index at, Index count) {
      mirror(out + at, out + at + count);
    });
  }
  if (augmentation_.jitter) jitter(draws("jitter", sample, epoch), out);
  if (augmentation_.erasing.enabled) {
    Draws erasing = draws("erase", sample, epoch);
    const bool erases = erasing.chance(augmentation_.erasing_chance);
    if (const auto box =
            erases ? erasing.box(augmentation_.erasing, input_.extent) : std::nullopt) {
      for_each_run(input_, *box, [&](Index channel, Index at, Index count) {
        std::fill_n(out + at, count, preparation_.mean_color[channel]);
      });
    }
  }
  return info;
}

bool SampleMaker::flips(Index sample, Index epoch, Placement& placement) const {
  if (view_ < 5 && (!augmentation_.flip || !draws("flip", sample, epoch).chance(0.5))) return false;
  placement.left += std::exchange(placement.width, -placement.width);
  return true;
}

RowInfo SampleMaker::describe(Index sample, Index epoch, const Shelf::Picture& picture,
                              PictureCut& cut) const {
  const Frame chosen = choose_frame(picture.extent, draws("frame", sample, epoch));
  RowInfo info{.label = picture.label, .placement = chosen.placement};
  cut = {picture.offset,
         picture.extent,
         axis_cut(chosen.bounds.rows, chosen.size.rows, chosen.window.rows),
         axis_cut(chosen.bounds.columns, chosen.size.columns, chosen.window.columns),
         flips(sample, epoch, info.placement),
         input_.channels == 3 && opposite(source_.raw_order(), preparation_.framing.order)};
  return info;
}

RowInfo SampleMaker::stage(Index sample, Index epoch, std::span<std::byte> room, PictureCut& cut) {
  auto* out = reinterpret_cast<std::uint8_t*>(room.data());
  if (const Record record = read(sample); !record.encoded && augmentation_.padding == 0) {
    const RowInfo info = describe(sample, epoch, {0, record.shape.extent, record.label}, cut);
    const auto narrow = [this](AxisCut& axis, Index count) {
      const Range seen = axis.resized.reach({axis.first, axis.first + count}, axis.bounds,
                                            preparation_.framing.interpolation);
      axis.resized.start -= static_cast<double>(seen.begin);
      axis.bounds = {0, seen.size()};
      return seen;
    };
    const Box box{narrow(cut.down, input_.extent.height), narrow(cut.across, input_.extent.width)};
    cut.picture = box.extent();
    if (cut.picture.area() * input_.channels <= std::ssize(room)) {
      const auto* bytes = reinterpret_cast<const std::uint8_t*>(record.pixels.data());
      Pixels::planar(bytes, record.shape).part(box).copy_planar(out);
      return info;
    }
  }
  const auto [rows, columns] = Box::of(input_.extent);
  cut = {0, input_.extent, axis_cut(rows, rows, rows), axis_cut(columns, columns, columns)};
  return make_unmixed(sample, epoch, out);
}

SampleMaker::Frame SampleMaker::choose_frame(Extent picture, Draws draws) const {
  if (augmentation_.resized_crop.enabled) {
    const Box box = draws.crop_box(augmentation_.resized_crop, picture);
    return {box, Box::of(input_.extent), Box::of(input_.extent),
            placement_of(box, Box::of(picture))};
  }
  const Box size = covering_size(picture, input_.extent, preparation_.framing);
  const Index padding = augmentation_.crop ? augmentation_.padding : 0;
  const auto along = [&](Range all, Index wanted, bool far_corner) {
    const Index spare = all.size() - wanted;
    Index start = spare / 2;
    if (augmentation_.crop) {
      start = draws.up_to(spare + 2 * padding) - padding;
    } else if (view_ % 5 != 0) {
      start = far_corner ? spare : 0;
    } else if (preparation_.framing.rounding == Framing::Rounding::even) {
      start = std::llrint(static_cast<double>(spare) / 2);
    }
    return Range{start, start + wanted};
  };
  const Box window{along(size.rows, input_.extent.height, view_ % 5 > 2),
                   along(size.columns, input_.extent.width, view_ % 5 % 2 == 0)};
  return {Box::of(picture), size, window, placement_of(window, size)};
}

Placement SampleMaker::frame(const Record& record, Draws draws, std::uint8_t* out) {
  const Extent picture = cutter_.open(record);
  const Frame chosen = choose_frame(picture, draws);
  if (augmentation_.crop && augmentation_.padding > 0) {
    crop_padded(picture, chosen.size, chosen.window, out);
  } else {
    cutter_.cut(augmentation_.resized_crop.enabled
                    ? Cut::resized(chosen.bounds, input_.extent)
                    : Cut::window_of(picture, chosen.size, chosen.window),
                input_.channels, preparation_.framing.interpolation, out);
  }
  return chosen.placement;
}

void SampleMaker::crop_padded(Extent picture, const Box& size, const Box& window,
                              std::uint8_t* out) {
  // All that the window can show, directly or by reflection.
  const auto near = [this](Range all, Range part) {
    const Index margin = augmentation_.padding + 1;
    return Range{std::clamp<Index>(part.begin - margin, 0, all.end - 1),
                 std::clamp<Index>(part.end + margin, 1, all.end)};
  };
  const Box seen{near(size.rows, window.rows), near(size.columns, window.columns)};
  const Shape shape{input_.channels, seen.extent()};
  whole_.resize(shape.size());
  cutter_.cut(Cut::window_of(picture, size, seen), shape.channels,
              preparation_.framing.interpolation, whole_.data());

  const bool reflects = augmentation_.padding_mode == Augmentation::Padding::reflect;
  const auto source_of = [reflects](Index at, Range all) -> Index {
    if (at >= 0 && at < all.end) return at;
    if (!reflects) return -1;
    return at < 0 ? -at : 2 * (all.end - 1) - at;
  };
  for (Index c = 0; c < shape.channels; ++c) {
    for (Index y = window.rows.begin; y < window.rows.end; ++y) {
      const Index from_y = source_of(y, size.rows);
      const Index row = (c * shape.extent.height + from_y - seen.rows.begin) * shape.extent.width;
      for (Index x = window.columns.begin; x < window.columns.end; ++x) {
        const Index from_x = source_of(x, size.columns);
        *out++ = from_y < 0 || from_x < 0 ? 0 : whole_[row + from_x - seen.columns.begin];
      }
    }
  }
}

void SampleMaker::jitter(Draws draws, std::uint8_t* out) const {
  const Index area = input_.extent.area();
  const Index step = input_.channels == 3 ? area : 0;
  ColorPlanes planes{out, out + step, out + 2 * step, area};
  if (preparation_.framing.order == ChannelOrder::bgr) std::swap(planes.red, planes.blue);

  struct Adjustment {
    void (ColorPlanes::*apply)(float) const;
    double neutral, spread;
  };
  std::array<Adjustment, 4> all{{{&ColorPlanes::adjust_brightness, 1, augmentation_.brightness},
                                 {&ColorPlanes::adjust_contrast, 1, augmentation_.contrast},
                                 {&ColorPlanes::adjust_saturation, 1, augmentation_.saturation},
                                 {&ColorPlanes::turn_hue, 0, augmentation_.hue}}};
  for (Index left = std::ssize(all); left > 0; --left) {
    const auto [apply, neutral, spread] = std::exchange(all[draws.up_to(left - 1)], all[left - 1]);
    const double amount = draws.uniform(neutral - std::min(spread, 1.0), neutral + spread);
    if (spread > 0) (planes.*apply)(static_cast<float>(amount));
  }
}

}  // namespace lockstep
