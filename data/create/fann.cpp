// FANN's training data: the counts of samples, inputs and targets, then all the numbers.
#include <cmath>
#include <fstream>

#include "core/error.h"
#include "core/meter.h"
#include "core/text.h"
#include "data/create/classes.h"
#include "data/create/vectors.h"
#include "data/dataset_writer.h"
#include "data/table_layout.h"
#include "data/table_text.h"

namespace lockstep {
namespace {

class FannReader {
 public:
  explicit FannReader(const Path& path) : name_(path.string()), file_(path, std::ios::binary) {
    open_for_reading(path);  // It says why a file cannot be opened.
    if (std::filesystem::is_directory(path)) throw InputError("{}: it is a folder", name_);
    samples_ = read_count("samples", DatasetWriter::most_records);
    const int inputs = read_count("inputs", TableLayout::most_columns);
    targets_ = read_count("outputs", TableLayout::most_columns);
    numbers_.resize(inputs + targets_);
  }

  Index samples() const { return samples_; }
  int targets() const { return targets_; }

  /// The next sample's inputs and then its targets.
  std::span<const float> next() {
    for (float& number : numbers_) {
      if (!next_word()) {
        fail(fmt::format("cut short: it ends after {} of its {}", with_commas(done_),
                         counted(samples_, "sample")));
      }
      number = static_cast<float>(number_in(word_).value_or(NAN));
      if (!std::isfinite(number)) fail(fmt::format("'{}' is not a number", printable(word_)));
    }
    if (++done_ == samples_ && next_word()) {
      fail(fmt::format("more numbers follow the {} that its first line declares",
                       counted(samples_, "sample")));
    }
    return numbers_;
  }

 private:
  bool next_word() {
    const auto is_blank = [](int letter) { return letter >= 0 && std::isspace(letter) != 0; };
    std::filebuf& text = *file_.rdbuf();
    while (is_blank(text.sgetc())) line_ += text.sbumpc() == '\n' ? 1 : 0;
    word_.clear();
    while (text.sgetc() >= 0 && !is_blank(text.sgetc())) {
      word_ += static_cast<char>(text.sbumpc());
      if (word_.back() == '\0') fail("it is UTF-16 or not text at all; save it as UTF-8");
      if (word_.size() > 400) fail("a word is too long to be a number");
    }
    return !word_.empty();
  }

  int read_count(std::string_view what, Index most) {
    next_word();
    if (word_.starts_with("\xef\xbb\xbf")) word_.erase(0, 3);
    const double count = number_in(word_).value_or(0);
    if (count < 1 || count > static_cast<double>(most) || count != std::floor(count)) {
      fail(fmt::format(
          "expected the number of {}, from 1 to the limit of {}, but found '{}'; FANN's training "
          "data starts with the numbers of samples, inputs and outputs",
          what, with_commas(most), printable(word_)));
    }
    return static_cast<int>(count);
  }

  [[noreturn]] void fail(std::string_view complaint) const {
    throw InputError("{}:{}: {}", name_, line_, complaint);
  }

  std::string name_;
  std::ifstream file_;
  std::string word_;
  Index line_ = 1;
  Index samples_ = 0;
  Index done_ = 0;
  int targets_ = 0;
  std::vector<float> numbers_;
};

bool targets_mark_classes(const Path& file) {
  FannReader reader(file);
  for (Index i = 0; i < reader.samples(); ++i) {
    if (indicated_class(reader.next().last(reader.targets())) < 0) return false;
  }
  return true;
}

}  // namespace

Index create_from_fann(const Path& out, const Path& file, Console& console) {
  if (std::filesystem::is_fifo(file))
    throw InputError("{}: it is read twice, so it must be a file, not a pipe", file.string());
  const bool labelled = targets_mark_classes(file);
  FannReader reader(file);
  const int targets = reader.targets();
  console.note("Learning {}{}", counted(targets, "target"),
               labelled ? ", and the classes that they mark" : "");
  DatasetWriter writer(out, {.targets = targets, .labelled = labelled});
  Meter meter(console, reader.samples(), "samples");
  for (Index i = 0; i < reader.samples(); meter.show(++i)) {
    const std::span<const float> numbers = reader.next();
    writer.add(
        vector_record(numbers, targets, labelled ? indicated_class(numbers.last(targets)) : 0));
  }
  writer.finish();
  return reader.samples();
}

}  // namespace lockstep
