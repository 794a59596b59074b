#include "train/predictions.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "core/error.h"
#include "core/text.h"
#include "formats/npy.h"

namespace lockstep {

Predictions::Predictions(Options options, Console& console)
    : options_(std::move(options)), console_(console), ranking_(options_.classes) {
  options_.top = std::min(options_.top, options_.classes);
  if (options_.path.empty()) return;
  const std::string ending = lower_case(Path(options_.path).extension().native());
  if (ending != ".npy" && ending != ".csv" && ending != ".tsv" && ending != ".txt") {
    throw InputError("{}: --output must end in .npy, .csv, .tsv or .txt", options_.path);
  }
  raw_ = ending == ".npy";
  if (ending == ".csv") separator_ = ',';
  try {
    file_ = std::make_unique<AtomicFile>(options_.path);
  } catch (const Failure& error) {
    throw InputError("{}", error.what());
  }
  if (raw_) {
    file_->write(npy_header(options_.samples, options_.classes));
    return;
  }
  std::string header = "sample";
  for (int i = 1; i <= options_.top; ++i)
    header += fmt::format("{0}class{1}{0}probability{1}", separator_, i);
  file_->write(header + "\n");
}

void Predictions::add(const Source& source, Index first, std::span<const float> logits) {
  const std::size_t classes = options_.classes;
  std::string lines;
  for (std::size_t at = 0; at < logits.size(); at += classes, ++first) {
    const std::span<const float> row = logits.subspan(at, classes);
    if (!all_finite(row))
      throw Failure("{} gives outputs that are not finite", source.subject(first));
    if (!raw_) lines += line(source.key(first), row) + "\n";
  }
  if (file_) {
    file_->write(
        raw_ ? std::string_view(reinterpret_cast<const char*>(logits.data()), logits.size_bytes())
             : lines);
  } else {
    console_.result("{}", std::string_view(lines).substr(0, lines.size() - 1));
  }
}

void Predictions::finish() {
  if (!file_) return;
  file_->finish();
  console_.result("{}: {}", options_.path, counted(options_.samples, "sample"));
}

std::string Predictions::line(const std::string& sample, std::span<const float> logits) {
  std::iota(ranking_.begin(), ranking_.end(), 0);
  // A tie goes to the lower class, as in an evaluation.
  std::ranges::partial_sort(ranking_, ranking_.begin() + options_.top, {},
                            [&](int label) { return std::pair(-logits[label], label); });
  const float largest = logits[ranking_[0]];
  double sum = 0;
  for (const float logit : logits) sum += std::exp(logit - largest);

  std::string text = cell(sample);
  for (const int label : std::span(ranking_).first(options_.top)) {
    const bool named = label < std::ssize(options_.class_names);
    text += fmt::format("{0}{1}{0}{2:.4f}", separator_,
                        named ? cell(options_.class_names[label]) : std::to_string(label),
                        std::exp(logits[label] - largest) / sum);
  }
  return text;
}

std::string Predictions::cell(const std::string& text) const {
  const bool plain = std::ranges::none_of(text, [](unsigned char letter) { return letter < ' '; });
  std::string shown = plain ? text : printable(text);
  if (!file_) return shown;
  // A spreadsheet would run it as a formula.
  if (trimmed(shown).find_first_of("=+-@") == 0) shown.insert(0, "'");
  if (shown.find_first_of(",;\"") == std::string::npos) return shown;
  std::string quoted = "\"";
  for (const char letter : shown) quoted.append(letter == '"' ? 2 : 1, letter);
  return quoted + "\"";
}

}  // namespace lockstep
