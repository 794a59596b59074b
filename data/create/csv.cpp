#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>
#include <map>
#include <ranges>

#include "core/error.h"
#include "core/fields.h"
#include "core/meter.h"
#include "core/text.h"
#include "data/create/classes.h"
#include "data/create/listing.h"
#include "data/create/vectors.h"
#include "data/dataset_writer.h"
#include "data/table.h"
#include "data/table_text.h"

namespace lockstep {
namespace {

/// What a column holds.
struct Survey {
  Index numbers = 0;
  Index known = 0;  ///< Cells that are among the names of --classes.
  double least = HUGE_VAL;
  double largest = -HUGE_VAL;
  bool whole = true;
};

class Conversion {
 public:
  Conversion(const Table& table, const TableChoices& choices, Console& console)
      : table_(table),
        owner_(choices.classes),
        console_(console),
        targets_(table.find_columns(choices.targets, "--target")) {
    if (!owner_.empty()) adopt(read_class_names(owner_));
    std::vector<int> taken = table.find_columns(choices.ignored, "--ignore");
    if (!choices.label.empty()) {
      const std::vector<int> found = table.find_columns({choices.label}, "--label");
      if (found.size() > 1) throw InputError("--label takes one column; --target takes several");
      take_classes(found[0], survey(found[0]));
    } else if (targets_.empty()) {
      if (const std::vector<int> left = table.columns_without(taken); !left.empty())
        guess(left.back());
    } else {
      take_indicators();
    }
    choose_inputs(std::move(taken));
    info_.targets = static_cast<int>(targets_.size());
    if (!info_.labelled && !owner_.empty())
      throw InputError("{}: it has targets but no classes, so --classes does not apply",
                       table.name());
  }

  void write(const Path& out) const {
    std::vector<int> columns = inputs_;
    columns.insert(columns.end(), targets_.begin(), targets_.end());
    const Table::Places places = table_.places_of(columns);
    std::vector<float> numbers(columns.size());
    DatasetWriter writer(out, info_);
    Meter meter(console_, table_.size(), "rows");
    Index done = 0;
    table_.visit({0, table_.size()}, [&](const Table::Row& row) {
      table_.read_numbers(row, places, numbers);
      const std::int32_t label = label_of(row, std::span(numbers).last(info_.targets));
      writer.add(vector_record(numbers, info_.targets, label));
      meter.show(++done);
    });
    writer.finish();
  }

 private:
  void adopt(std::vector<std::string> names) {
    info_.class_names = std::move(names);
    for (std::int32_t label = 0; const std::string& name : info_.class_names)
      labels_.emplace(name, label++);
  }

  Survey survey(int column) const {
    Survey found;
    table_.visit({0, table_.size()}, [&](const Table::Row& row) {
      const std::string_view cell = table_.cell(row, column);
      if (!labels_.empty() && labels_.contains(class_name(cell))) ++found.known;
      if (const std::optional<double> number = table_.number(cell)) {
        ++found.numbers;
        found.least = std::min(found.least, *number);
        found.largest = std::max(found.largest, *number);
        found.whole &= *number == std::floor(*number);
      }
    });
    return found;
  }

  /// A few slips among numbers must not turn them all into names.
  bool holds_names(const Survey& found) const {
    return 2 * found.numbers < table_.size() || found.known == table_.size();
  }

  /// So that -1 and -1.0 are one class.
  std::string class_name(std::string_view cell) const {
    const std::optional<double> number = table_.number(cell);
    const bool plain = number && (*number < 0 || cell.find_first_of("+.,") != std::string::npos) &&
                       *number == std::floor(*number);
    return plain ? fmt::format("{}", *number) : text_in(cell);
  }

  void guess(int column) {
    constexpr int most_guessed_classes = 1000;
    const Survey found = survey(column);
    const bool small = found.whole && found.least >= 0 && found.largest < most_guessed_classes;
    if (holds_names(found) || small) take_classes(column, found);
    if (holds_names(found)) return;
    // Whole numbers may as well be amounts, so the loss gets to choose.
    targets_ = {column};
    info_.labelled = small;
    console_.note("{}", small
                            ? "With model.loss mse, its value is learned instead"
                            : fmt::format("Learning {} as a target; --label would make it classes",
                                          table_.describe(column)));
  }

  void take_classes(int column, const Survey& found) {
    label_column_ = column;
    by_name_ =
        holds_names(found) || (found.least < 0 && found.whole && found.numbers == table_.size());
    if (!by_name_) {
      console_.note("Learning {} as classes numbered {} to {}", table_.describe(column),
                    found.least, found.largest);
      return;
    }
    if (owner_.empty()) collect_names(column);
    const std::vector<std::string>& names = info_.class_names;
    console_.note("Learning {} as {} classes: {}{}", table_.describe(column), names.size(),
                  printable(fmt::to_string(fmt::join(std::views::take(names, 12), ", "))),
                  names.size() > 12 ? ", ..." : "");
  }

  void collect_names(int column) {
    ClassNames names(table_.name());
    std::string first;
    Index like_first = 0;
    table_.visit({0, table_.size()}, [&](const Table::Row& row) {
      const std::string name = class_name(table_.cell(row, column));
      names.add(name, row.line);
      if (first.empty()) first = name;
      if (name == first) ++like_first;
    });
    adopt(names.sorted());
    if (table_.names().empty() && like_first == 1 && table_.size() >= 5 * std::ssize(labels_)) {
      console_.warn(
          "{}: only its first row has the class '{}'; if that is a header, give --label '{}'",
          table_.name(), printable(first), printable(first));
    }
  }

  void take_indicators() {
    const Table::Places places = table_.places_of(targets_);
    std::vector<float> numbers(targets_.size());
    table_.visit({0, table_.size()}, [&](const Table::Row& row) {
      if (!info_.labelled) return;
      table_.read_numbers(row, places, numbers);
      info_.labelled = indicated_class(numbers) >= 0;
    });
    console_.note("Learning {}{}", counted(std::ssize(targets_), "target"),
                  info_.labelled ? ", and the classes that they mark" : "");
    if (!info_.labelled || targets_.size() == 1 || table_.names().empty()) return;
    const std::vector<std::string> names = names_of(targets_);
    if (!owner_.empty() && names != info_.class_names) {
      throw InputError("{}: the columns of --target are not the classes of {}, in their order",
                       table_.name(), owner_);
    }
    info_.class_names = names;
  }

  void choose_inputs(std::vector<int> taken) {
    taken.insert(taken.end(), targets_.begin(), targets_.end());
    if (label_column_ >= 0 && targets_ != std::vector{label_column_})
      taken.push_back(label_column_);
    std::ranges::sort(taken);
    if (const auto twice = std::ranges::adjacent_find(taken); twice != taken.end()) {
      throw InputError("{}: {} is given twice among --label, --target and --ignore", table_.name(),
                       table_.describe(*twice));
    }
    inputs_ = table_.columns_without(taken);
    if (inputs_.empty()) throw InputError("{}: no column is left as an input", table_.name());
    if (const Index spare = table_.width() - std::ssize(taken) - std::ssize(inputs_); spare > 0) {
      console_.note("Left out {} with no name", counted(spare, "column"));
    }
    if (!table_.names().empty()) info_.columns = names_of(inputs_);
  }

  std::vector<std::string> names_of(const std::vector<int>& columns) const {
    std::vector<std::string> names;
    names.reserve(columns.size());
    for (const int column : columns) names.push_back(table_.names()[column]);
    return names;
  }

  std::int32_t label_of(const Table::Row& row, std::span<const float> targets) const {
    if (label_column_ < 0) return info_.labelled ? indicated_class(targets) : 0;
    const std::string_view cell = table_.cell(row, label_column_);
    const auto refuse = [&](const std::string& expected) {
      table_.fail(row, label_column_,
                  fmt::format("is '{}'; expected {}", printable(text_in(cell)), expected));
    };
    if (by_name_) {
      const auto found = labels_.find(class_name(cell));
      if (found == labels_.end()) refuse("one of the classes of " + owner_);
      return found->second;
    }
    const double label = table_.number(cell).value_or(-1);
    if (label < 0 || label > no_limit || label != std::floor(label)) {
      refuse("a whole number, or names throughout; to learn its value, use --target");
    }
    if (!owner_.empty() && label >= static_cast<double>(info_.class_names.size())) {
      refuse(fmt::format("0 to {}, as {} names no more", info_.class_names.size() - 1, owner_));
    }
    return static_cast<std::int32_t>(label);
  }

  const Table& table_;
  std::string owner_;
  Console& console_;
  std::vector<int> targets_;
  std::vector<int> inputs_;
  int label_column_ = -1;
  bool by_name_ = false;
  std::map<std::string, std::int32_t> labels_;
  DatasetInfo info_;
};

}  // namespace

Index create_from_table(const Path& out, const Path& file, const TableChoices& choices,
                        Console& console) {
  std::vector<std::string> known_names = choices.targets;
  if (!choices.label.empty()) known_names.push_back(choices.label);
  std::erase_if(known_names, [](const std::string& word) { return number_in(word).has_value(); });
  const Table table(file, known_names, console);
  Conversion(table, choices, console).write(out);
  return table.size();
}

}  // namespace lockstep
