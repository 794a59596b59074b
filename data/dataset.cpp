#include "data/dataset.h"

#include <algorithm>
#include <array>

#include "core/error.h"
#include "core/text.h"
#include "data/datum.pb.h"

namespace lockstep {
namespace {

/// What other tools are known to put in an LMDB.
std::string_view resemblance(std::string_view value) {
  if (value.starts_with("\xff\xd8\xff")) return " (it looks like a bare JPEG file)";
  if (value.starts_with("\x89PNG")) return " (it looks like a bare PNG file)";
  if (value.starts_with("\x80") && value.ends_with('.')) return " (it looks like a Python pickle)";
  return "";
}

std::string describe(const Record& record) {
  if (record.encoded) return "an encoded picture";
  return to_string(record.shape) + (record.type == DataType::uint8 ? " bytes" : " floats");
}

}  // namespace

Dataset::Dataset(const Path& path) : database_(path) {
  if (size() == 0) throw InputError("{}: the LMDB holds no records", name());
  RecordReader reader(*this);
  first_ = reader.read(0);
  first_.pixels = {};
  if (!reader.datum_->has_info()) return;

  const proto::DatasetInfo& info = reader.datum_->info();
  if (info.version() > dataset_version) {
    throw InputError("{}: dataset format {} is newer than this Lockstep reads ({}); upgrade it",
                     name(), info.version(), dataset_version);
  }
  if (!info.finished()) {
    throw InputError("{}: unfinished: its creation was interrupted; create it again", name());
  }
  info_ = {{info.class_names().begin(), info.class_names().end()},
           std::string(info.channel_order()),
           info.largest_label()};
}

void Dataset::check_fits(const Shape& input) const {
  if (encoded()) {
    throw InputError("{}: its records are encoded pictures; this version reads raw records only",
                     name());
  }
  if (input.flat() ? input.size() != shape().size() : input != shape()) {
    throw InputError("{}: its records are {}, but model.input is {}", name(), to_string(shape()),
                     to_string(input));
  }
}

std::uint64_t Dataset::fingerprint() const {
  RecordReader reader(*this);
  const Index probes = std::min<Index>(size(), 256);
  std::uint64_t hash = hash_of(std::array{size()});
  for (Index probe = 0; probe < probes; ++probe) {
    const Record record = reader.read(share_of(size(), probe, probes).begin);
    hash = hash_of(record.pixels, hash_of(std::array{record.label}, hash));
  }
  return hash;
}

RecordReader::RecordReader(const Dataset& dataset)
    : dataset_(dataset), datum_(std::make_unique<proto::Datum>()) {}

RecordReader::~RecordReader() = default;

Record RecordReader::read(Index index) {
  dataset_.database_.read(index, value_);
  const proto::Datum& datum = *datum_;
  if (!datum_->ParseFromString(value_) || (datum.data().empty() && datum.float_data().empty())) {
    fail(index, fmt::format("is damaged or is not a Caffe Datum{}", resemblance(value_)));
  }

  const bool floats = datum.data().empty();
  const std::span<const float> values(datum.float_data().data(), datum.float_data().size());
  const Record record{{datum.channels(), {datum.height(), datum.width()}},
                      floats ? DataType::float32 : DataType::uint8,
                      floats ? std::as_bytes(values) : std::as_bytes(std::span(datum.data())),
                      datum.label(),
                      datum.encoded()};
  const auto count = static_cast<Index>(record.pixels.size() / size_of(record.type));
  const bool sane = datum.height() > 0 && datum.width() > 0 && record.shape.extent.area() <= count;
  if (!record.encoded && (!sane || record.shape.size() != count)) {
    fail(index, fmt::format("declares {}x{}x{} values but holds {}", datum.channels(),
                            datum.height(), datum.width(), count));
  }
  if (floats && !all_finite(values)) fail(index, "holds a NaN or an infinity");
  if (datum.has_checksum() && datum.checksum() != record.checksum()) {
    fail(index, "does not match its checksum; the LMDB is damaged, so copy or create it again");
  }
  return record;
}

Record RecordReader::read_sample(Index index, const LabelLimit& limit) {
  const Record record = read(index);
  const Record& first = dataset_.first_;
  if (record.shape != first.shape || record.type != first.type || record.encoded != first.encoded) {
    fail(index,
         fmt::format("is {}, but the first record is {}", describe(record), describe(first)));
  }
  if (record.label < 0 || record.label >= limit.classes) {
    fail(index, fmt::format("has label {}, but '{}' has {} (labels 0-{})", record.label,
                            limit.layer, counted(limit.classes, "output"), limit.classes - 1));
  }
  return record;
}

void RecordReader::fail(Index index, const std::string& complaint) const {
  throw InputError("{}: record {} {}", dataset_.name(), dataset_.database_.key(index), complaint);
}

}  // namespace lockstep
