#include "data/checked_reader.h"

#include <algorithm>

#include "core/error.h"
#include "core/text.h"

namespace lockstep {
namespace {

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

CheckedReader::CheckedReader(const Source& source, const Preparation& preparation)
    : source_(source), preparation_(preparation), reader_(source.reader()) {}

Record CheckedReader::read(Index sample) {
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

void CheckedReader::take_targets(Index sample, const LabelRule& rule, Record& record) {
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

}  // namespace lockstep
