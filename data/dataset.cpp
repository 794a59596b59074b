#include "data/dataset.h"

#include <algorithm>
#include <array>
#include <map>

#include "core/error.h"
#include "core/text.h"
#include "data/datum.pb.h"
#include "data/pictures/codec.h"

namespace lockstep {
namespace {

/// What other tools are known to put in an LMDB.
std::string resemblance(std::string_view value) {
  if (const std::string_view format = picture_format(value); !format.empty()) {
    return fmt::format(" (it looks like a bare {} file)", format);
  }
  return value.starts_with("\x80") && value.ends_with('.') ? " (it looks like a Python pickle)"
                                                           : "";
}

/// Caffe records no order, but its converters can be told apart by their keys: convert_imageset
/// writes eight digits, '_' and a path, and the one for CIFAR five digits.
ChannelOrder order_of_caffes(const Record& first, const std::string& key) {
  const std::size_t digits = std::min(key.size(), key.find_first_not_of("0123456789"));
  if (first.encoded || (digits == 8 && key[digits] == '_')) return ChannelOrder::bgr;
  const bool cifar = digits == 5 && key.size() == 5 && first.shape == Shape{3, {32, 32}};
  return cifar ? ChannelOrder::rgb : ChannelOrder::unknown;
}

}  // namespace

class Dataset::Reader final : public SourceReader {
 public:
  explicit Reader(const Dataset& dataset) : dataset_(dataset) {}

  const proto::Datum& datum() const { return datum_; }

  Record read(Index index) override {
    const Record record = parse(index);
    if (record.type != dataset_.type()) {
      fail(index, record.type == DataType::uint8
                      ? "holds bytes, but the first record holds floats"
                      : "holds floats, but the first record holds bytes");
    }
    if (std::ssize(record.targets) != dataset_.info_.targets) {
      fail(index,
           fmt::format("has {}, but the dataset declares {}",
                       counted(std::ssize(record.targets), "target"), dataset_.info_.targets));
    }
    return record;
  }

  Record parse(Index index) {
    dataset_.database_.read(index, value_);
    if (!datum_.ParseFromString(value_) || (datum_.data().empty() && datum_.float_data().empty())) {
      fail(index, fmt::format("is damaged or is not a Caffe Datum{}", resemblance(value_)));
    }

    const bool floats = datum_.data().empty();
    const std::span<const float> values(datum_.float_data().data(), datum_.float_data().size());
    const Record record{{datum_.channels(), {datum_.height(), datum_.width()}},
                        floats ? DataType::float32 : DataType::uint8,
                        floats ? std::as_bytes(values) : std::as_bytes(std::span(datum_.data())),
                        datum_.label(),
                        datum_.encoded() && !floats,
                        {datum_.targets().data(), static_cast<std::size_t>(datum_.targets_size())}};
    const auto count = static_cast<Index>(record.pixels.size() / size_of(record.type));
    const bool sane =
        datum_.height() > 0 && datum_.width() > 0 && record.shape.extent.area() <= count;
    if (!record.encoded && (!sane || record.shape.size() != count)) {
      fail(index, fmt::format("declares {}x{}x{} values but holds {}", datum_.channels(),
                              datum_.height(), datum_.width(), count));
    }
    if ((floats && !all_finite(values)) || !all_finite(record.targets)) {
      fail(index, "holds a NaN or an infinity");
    }
    if ((datum_.has_checksum() && datum_.checksum() != record.checksum()) ||
        (datum_.has_targets_checksum() && datum_.targets_checksum() != record.targets_checksum())) {
      fail(index, "does not match its checksum; the LMDB is damaged, so copy or create it again");
    }
    return record;
  }

 private:
  [[noreturn]] void fail(Index index, const std::string& complaint) const {
    throw InputError("{} {}", dataset_.subject(index), complaint);
  }

  const Dataset& dataset_;
  std::string value_;
  proto::Datum datum_;
};

Dataset::Dataset(const Path& path) : database_(path) {
  if (database_.size() == 0) throw InputError("{}: the LMDB holds no records", name());
  Reader reader(*this);
  first_ = reader.parse(0);
  first_.pixels = {};
  first_.targets = {};
  if (!reader.datum().has_info()) {
    info_.order = order_of_caffes(first_, database_.key(0));
    return;
  }

  const proto::DatasetInfo& info = reader.datum().info();
  if (info.version() > dataset_version) {
    throw InputError("{}: dataset format {} is newer than this Lockstep reads ({}); upgrade it",
                     name(), info.version(), dataset_version);
  }
  if (!info.finished()) {
    throw InputError("{}: unfinished: its creation was interrupted; create it again", name());
  }
  info_ = {{info.class_names().begin(), info.class_names().end()},
           info.channel_order() == name_of(ChannelOrder::rgb) ? ChannelOrder::rgb
                                                              : ChannelOrder::unknown,
           info.largest_label(),
           info.targets(),
           info.labelled(),
           {info.columns().begin(), info.columns().end()}};
}

std::string Dataset::subject(Index index) const {
  return fmt::format("{}: record {}", name(), printable(key(index)));
}

std::unique_ptr<SourceReader> Dataset::reader() const { return std::make_unique<Reader>(*this); }

std::uint64_t Dataset::fingerprint() const {
  Reader reader(*this);
  const Index probes = std::min<Index>(size(), 256);
  std::uint64_t hash = hash_of(std::array{size()});
  for (Index probe = 0; probe < probes; ++probe) {
    const Record record = reader.read(share_of(size(), probe, probes).begin);
    hash = hash_of(record.pixels, hash_of(std::array{record.label}, hash));
    if (!record.targets.empty()) hash = hash_of(record.targets, hash);
  }
  return hash;
}

bool Dataset::labels_come_in_runs() const {
  Reader reader(*this);
  const Index probes = std::min<Index>(size() - 1, 256);
  std::map<std::int32_t, Index> counts;
  Index alike = 0;
  Index commonest = 0;
  for (Index probe = 0; probe < probes; ++probe) {
    const Index at = share_of(size() - 1, probe, probes).begin;
    const std::int32_t label = reader.read(at).label;
    commonest = std::max(commonest, ++counts[label]);
    if (reader.read(at + 1).label == label) ++alike;
  }
  return probes >= 32 && 4 * (probes - alike) < probes - commonest;
}

}  // namespace lockstep
