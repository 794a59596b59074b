#include "formats/tensorboard/event_log.h"

#include <fcntl.h>
#include <fmt/format.h>

#include <array>
#include <bit>
#include <chrono>
#include <cstring>

#include "formats/tensorboard/event.pb.h"

namespace lockstep {
namespace {

using tensorboard::Event;

constexpr std::string_view name_start = "events.out.tfevents.";
constexpr std::string_view name_end = ".lockstep";
/// A record is its length, the length's checksum, an event, and the event's checksum.
constexpr std::size_t record_header = sizeof(std::uint64_t) + sizeof(std::uint32_t);

double now() {
  return std::chrono::duration<double>(std::chrono::system_clock::now().time_since_epoch()).count();
}

template <class Number>
std::string bytes_of(Number number) {
  return {reinterpret_cast<const char*>(&number), sizeof number};
}

/// CRC-32C, masked as TensorFlow's records have it.
std::string with_checksum(const std::string& bytes) {
  static constexpr auto table = [] {
    std::array<std::uint32_t, 256> all{};
    for (std::uint32_t byte = 0; byte < all.size(); ++byte) {
      std::uint32_t& crc = all[byte] = byte;
      for (int bit = 0; bit < 8; ++bit) crc = (crc >> 1U) ^ ((crc & 1U) * 0x82F63B78U);
    }
    return all;
  }();
  std::uint32_t crc = ~0U;
  for (const char byte : bytes) crc = table[static_cast<std::uint8_t>(crc ^ byte)] ^ (crc >> 8U);
  return bytes + bytes_of(std::rotr(~crc, 15) + 0xA282EAD8U);
}

/// The time of the record at `offset`, or the present if there is none.
double time_at(std::string_view records, std::size_t offset) {
  if (offset + record_header > records.size()) return now();
  std::uint64_t length = 0;
  std::memcpy(&length, records.data() + offset, sizeof length);
  const std::string_view bytes = records.substr(offset + record_header, length);
  Event event;
  const bool whole = event.ParseFromArray(bytes.data(), static_cast<int>(bytes.size()));
  return whole && event.has_wall_time() ? event.wall_time() : now();
}

std::string record_of(Event event, double time) {
  event.set_wall_time(time);
  const std::string bytes = event.SerializeAsString();
  return with_checksum(bytes_of<std::uint64_t>(bytes.size())) + with_checksum(bytes);
}

Event event_of(Index step, const Scalars& scalars) {
  Event event;
  event.set_step(step);
  for (const auto& [tag, number] : scalars) {
    Event::Summary::Value& value = *event.mutable_summary()->add_value();
    value.set_tag(tag);
    value.set_simple_value(static_cast<float>(number));
  }
  return event;
}

}  // namespace

EventLog::EventLog(Path folder) : folder_(std::move(folder)) {
  for (const auto& entry : list_folder(folder_)) {
    const std::string name = entry.path().filename();
    if (name.starts_with(name_start) && name.ends_with(name_end)) earlier_.push_back(entry.path());
  }
  if (!earlier_.empty()) found_ = read_file(earlier_.back());

  Event version;
  version.set_file_version("brain.Event:2");
  // This makes a TensorBoard that is already open forget the file before.
  Event start;
  start.mutable_session_log()->set_status(1);
  for (const Event& event : {version, start}) {
    history_ += record_of(event, time_at(found_, history_.size()));
  }
}

void EventLog::recall(Index step, const Scalars& scalars) {
  history_ += record_of(event_of(step, scalars), time_at(found_, history_.size()));
}

void EventLog::repair() {
  std::size_t bytes = 0;
  for (const Path& path : earlier_) bytes += std::filesystem::file_size(path);
  if (std::exchange(found_, {}) != history_ || bytes != history_.size()) replace();
}

void EventLog::add(Index step, const Scalars& scalars) {
  // Never to an earlier job's file, which that job may still have open.
  if (path_.empty()) replace();
  write_all(file_, path_, record_of(event_of(step, scalars), now()));
}

/// Under a later name, since an open TensorBoard never reads a file twice.
void EventLog::replace() {
  path_ = folder_ / fmt::format("{}{:.6f}{}", name_start, now(), name_end);
  file_ = open_for_writing(path_, O_TRUNC);
  write_all(file_, path_, std::exchange(history_, {}));
  for (const Path& path : earlier_) std::filesystem::remove(path);
  // Its Python loader moves on only from a file that is still there.
  if (!earlier_.empty()) open_for_writing(earlier_.back(), 0);
}

}  // namespace lockstep
