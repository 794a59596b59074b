#include "train/predictions.h"

#include <fmt/compile.h>

#include <algorithm>
#include <cmath>
#include <numeric>

#include "core/error.h"
#include "core/text.h"
#include "data/table_text.h"
#include "formats/npy.h"
#include "train/predict_rows.h"

namespace lockstep {

Predictions::Predictions(Options options, Console& console)
    : options_(std::move(options)), console_(console), texts_(most_row_parts()) {
  options_.top = std::min(options_.top, options_.outputs);
  if (!options_.path.empty()) {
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
    file_->write(raw_ ? npy_header(options_.samples, options_.outputs) : header());
  }
  for (int label = 0; label < options_.outputs; ++label) {
    const bool named = label < std::ssize(options_.class_names);
    class_cells_.push_back(separator_ +
                           (named ? cell(options_.class_names[label]) : std::to_string(label)) +
                           separator_);
  }
}

std::string Predictions::header() const {
  std::string text = "sample";
  const bool named = std::ssize(options_.class_names) == options_.outputs;
  for (int i = 0; i < (options_.kind == Kind::classes ? options_.top : options_.outputs); ++i) {
    text += separator_;
    if (options_.kind == Kind::classes) {
      text += fmt::format("class{0}{1}probability{0}", i + 1, separator_);
    } else if (named) {
      text += cell(options_.class_names[i]);
    } else {
      text += fmt::format("{}{}", options_.kind == Kind::values ? "value" : "probability", i + 1);
    }
  }
  return text + "\n";
}

void Predictions::add(const PredictInput& input, Index first, std::span<const float> outputs) {
  const Index width = options_.outputs;
  if (!all_finite(outputs)) {
    while (all_finite(outputs.first(width))) ++first, outputs = outputs.subspan(width);
    throw Failure("{} gives outputs that are not finite", input.source->subject(first));
  }
  if (raw_) {
    file_->write({reinterpret_cast<const char*>(outputs.data()), outputs.size_bytes()});
    return;
  }
  // An LMDB's keys are quick to find only in order, so those are left to one thread.
  share_rows(std::ssize(outputs) / width, input.file_of_rows.empty() ? 0 : 4 + width,
             [&](int part, Range own) {
               // Its own copy, as neighbours in `texts_` share a cache line.
               std::string text = std::move(texts_[part]);
               print(input, first + own.begin,
                     outputs.subspan(own.begin * width, own.size() * width), text);
               texts_[part] = std::move(text);
             });
  for (std::string& text : texts_) {
    if (file_) file_->write(text);
    if (!file_ && !text.empty())
      console_.result("{}", std::string_view(text).substr(0, text.size() - 1));
    text.clear();
  }
}

void Predictions::finish() {
  if (!file_) return;
  file_->finish();
  console_.result("{}: {}", options_.path, counted(options_.samples, "sample"));
}

void Predictions::print(const PredictInput& input, Index first, std::span<const float> outputs,
                        std::string& text) const {
  const std::string pattern = cell(input.file_of_rows + "[]");
  const std::string_view before = std::string_view(pattern).substr(0, pattern.rfind(']'));
  const std::string_view after = std::string_view(pattern).substr(before.size());
  std::vector<int> ranking(options_.outputs);
  for (; !outputs.empty(); outputs = outputs.subspan(options_.outputs), ++first) {
    if (input.file_of_rows.empty()) {
      text += cell(input.source->key(first));
    } else {
      const fmt::format_int number(first);
      text.append(before).append(number.data(), number.size()).append(after);
    }
    if (options_.kind == Kind::classes) {
      print_classes(outputs.first(options_.outputs), ranking, text);
    } else {
      print_numbers(outputs.first(options_.outputs), text);
    }
    text += '\n';
  }
}

void Predictions::print_classes(std::span<const float> row, std::vector<int>& ranking,
                                std::string& text) const {
  // A tie goes to the lower class, as in an evaluation.
  if (options_.top == 1) {
    const float largest = std::ranges::max(row);
    ranking[0] = static_cast<int>(std::ranges::find(row, largest) - row.begin());
  } else {
    std::ranges::iota(ranking, 0);
    std::ranges::partial_sort(ranking, ranking.begin() + options_.top, {},
                              [&](int label) { return std::pair(-row[label], label); });
  }
  const float largest = row[ranking[0]];
  double sum = 0;
  if (options_.logits) {
    for (const float logit : row) sum += std::exp(logit - largest);
  }
  for (const int label : std::span(ranking).first(options_.top)) {
    const double chance = options_.logits ? std::exp(row[label] - largest) / sum : row[label];
    // Four decimals, by way of a whole number, which is several times quicker to print.
    const fmt::format_int digits(100'000 + std::lrint(10'000 * chance));
    text.append(class_cells_[label]).append(1, digits.data()[1]).append(1, '.');
    text.append(digits.data() + 2, 4);
  }
}

void Predictions::print_numbers(std::span<const float> row, std::string& text) const {
  constexpr std::size_t most_letters = 20;
  const bool squashes = options_.kind == Kind::probabilities && options_.logits;
  const std::size_t start = text.size();
  text.resize(start + most_letters * row.size());
  char* at = &text[start];
  for (const float output : row) {
    *at++ = separator_;
    // The fewest digits that read back as the same float.
    at = fmt::format_to(at, FMT_COMPILE("{}"), squashes ? 1 / (1 + std::exp(-output)) : output);
  }
  text.resize(at - text.data());
}

std::string Predictions::cell(const std::string& text) const {
  const bool plain = std::ranges::none_of(text, [](unsigned char letter) { return letter < ' '; });
  std::string shown = plain ? text : printable(text);
  if (!file_) return shown;
  // A spreadsheet would run it as a formula.
  if (trimmed(shown).find_first_of("=+-@") == 0 && !number_in(shown)) shown.insert(0, "'");
  if (shown.find_first_of(",;\"") == std::string::npos) return shown;
  std::string quoted = "\"";
  for (const char letter : shown) quoted.append(letter == '"' ? 2 : 1, letter);
  return quoted + "\"";
}

}  // namespace lockstep
