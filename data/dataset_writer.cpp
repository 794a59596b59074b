#include "data/dataset_writer.h"

#include <algorithm>
#include <utility>

#include "core/error.h"
#include "core/text.h"
#include "data/datum.pb.h"

namespace lockstep {
namespace {

std::string key_of(Index index) { return fmt::format("{:08}", index); }

std::string serialize(const Record& record) {
  proto::Datum datum;
  datum.set_channels(record.shape.channels);
  datum.set_height(record.shape.extent.height);
  datum.set_width(record.shape.extent.width);
  datum.set_label(record.label);
  datum.set_checksum(record.checksum());
  if (record.type == DataType::uint8) {
    datum.set_data(record.pixels.data(), record.pixels.size());
  } else {
    const auto* values = reinterpret_cast<const float*>(record.pixels.data());
    datum.mutable_float_data()->Add(values, values + record.shape.size());
  }
  return datum.SerializeAsString();
}

}  // namespace

DatasetWriter::DatasetWriter(const Path& path, DatasetInfo info)
    : database_(path), info_(std::move(info)) {}

void DatasetWriter::add(const Record& record) {
  if (size_ == most_records) {
    throw InputError("a dataset holds at most {} records", with_commas(most_records));
  }
  info_.largest_label = std::max(info_.largest_label, record.label);
  if (size_ == 0) first_ = serialize(record);
  database_.append(key_of(size_), size_ == 0 ? first_with_info(false) : serialize(record));
  ++size_;
}

void DatasetWriter::finish() {
  if (size_ == 0) throw InputError("a dataset needs at least one record");
  database_.replace(key_of(0), first_with_info(true));
  database_.finish();
}

std::string DatasetWriter::first_with_info(bool finished) const {
  proto::Datum extra;
  proto::DatasetInfo& info = *extra.mutable_info();
  info.set_version(dataset_version);
  info.set_finished(finished);
  info.set_largest_label(info_.largest_label);
  info.set_channel_order(info_.channel_order);
  for (const std::string& name : info_.class_names) info.add_class_names(name);
  // Joining two protobuf messages merges their fields.
  return first_ + extra.SerializeAsString();
}

}  // namespace lockstep
