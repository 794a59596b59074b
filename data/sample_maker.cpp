#include "data/sample_maker.h"

#include <algorithm>
#include <cmath>
#include <cstring>

#include "core/error.h"
#include "data/frame.h"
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

}  // namespace

SampleMaker::SampleMaker(const Source& source, const Preparation& preparation)
    : source_(source), preparation_(preparation), reader_(source, preparation) {}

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
  const Record record = reader_.read(sample);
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
  const Frame chosen =
      choose_frame(preparation_, picture.extent, view_ % 5, draws("frame", sample, epoch));
  RowInfo info{.label = picture.label, .placement = chosen.placement};
  cut = chosen.on_device(picture.offset, picture.extent);
  cut.mirrored = flips(sample, epoch, info.placement);
  cut.reversed_channels =
      input_.channels == 3 && opposite(source_.raw_order(), preparation_.framing.order);
  return info;
}

RowInfo SampleMaker::stage(Index sample, Index epoch, std::span<std::byte> room, PictureCut& cut) {
  auto* out = reinterpret_cast<std::uint8_t*>(room.data());
  if (const Record record = reader_.read(sample); !record.encoded && augmentation_.padding == 0) {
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
  const Box all = Box::of(input_.extent);
  cut = Frame{all, all, all, {}}.on_device(0, input_.extent);
  return make_unmixed(sample, epoch, out);
}

Placement SampleMaker::frame(const Record& record, Draws draws, std::uint8_t* out) {
  const Extent picture = cutter_.open(record);
  const Frame chosen = choose_frame(preparation_, picture, view_ % 5, draws);
  if (augmentation_.crop && augmentation_.padding > 0) {
    crop_padded(picture, chosen.size, chosen.window, out);
  } else {
    cutter_.cut(Cut::of(chosen.bounds, chosen.size, chosen.window), input_.channels,
                preparation_.framing.interpolation, out);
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
  cutter_.cut(Cut::of(Box::of(picture), size, seen), shape.channels,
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
