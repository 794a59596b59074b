#include "data/dataset_writer.h"

#include <algorithm>
#include <utility>

#include "core/error.h"
#include "core/text.h"
#include "data/datum.pb.h"

namespace lockstep {
namespace {

std::string key_of(Index index, std::string_view name) {
  constexpr std::size_t longest = 511;  // LMDB's limit.
  return fmt::format("{:08}{}{}", index, name.empty() ? "" : "_", name).substr(0, longest);
}

std::string serialize(const Record& record) {
  proto::Datum datum;
  if (record.encoded) {
    datum.set_encoded(true);
  } else {
    datum.set_channels(record.shape.channels);
    datum.set_height(record.shape.extent.height);
    datum.set_width(record.shape.extent.width);
  }
  datum.set_label(record.label);
  datum.set_checksum(record.checksum());
  if (!record.targets.empty()) {
    datum.mutable_targets()->Add(record.targets.begin(), record.targets.end());
    datum.set_targets_checksum(record.targets_checksum());
  }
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
    : database_(path), info_(std::move(info)) {
  // A model's metadata could not hold it.
  const auto name = std::ranges::find_if_not(info_.class_names, is_utf8);
  if (name != info_.class_names.end()) {
    throw InputError(
        "the class '{}' has a name that is not UTF-8; rename it, or save its list as UTF-8",
        printable(*name));
  }
}

void DatasetWriter::add(const Record& record, std::string_view name) {
  if (size_ == most_records) {
    throw InputError("a dataset holds at most {} records", with_commas(most_records));
  }
  if (info_.labelled) info_.largest_label = std::max(info_.largest_label, record.label);
  if (size_ == 0) {
    first_key_ = key_of(0, name);
    first_ = serialize(record);
  }
  database_.append(key_of(size_, name), size_ == 0 ? first_with_info(false) : serialize(record));
  ++size_;
}

void DatasetWriter::finish() {
  if (size_ == 0) throw InputError("a dataset needs at least one record");
  database_.replace(first_key_, first_with_info(true));
  database_.finish();
}

std::string DatasetWriter::first_with_info(bool finished) const {
  proto::Datum extra;
  proto::DatasetInfo& info = *extra.mutable_info();
  // A reader of format 1 would take every sample for one of class 0.
  info.set_version(info_.labelled ? 1 : 2);
  info.set_finished(finished);
  info.set_largest_label(info_.largest_label);
  info.set_channel_order(std::string(name_of(info_.order)));
  for (const std::string& name : info_.class_names) info.add_class_names(name);
  for (const std::string& name : info_.columns) info.add_columns(name);
  if (info_.targets > 0) info.set_targets(info_.targets);
  if (!info_.labelled) info.set_labelled(false);
  // Joining two protobuf messages merges their fields.
  return first_ + extra.SerializeAsString();
}

}  // namespace lockstep
