#pragma once

#include <span>
#include <string>
#include <vector>

#include "core/console.h"
#include "core/files.h"
#include "data/record.h"

// Datasets of plain vectors. Each function returns the number of samples.
namespace lockstep {

/// What to take from a table. Columns are as Table::find_columns takes them.
struct TableChoices {
  std::string label;
  std::vector<std::string> targets;
  std::vector<std::string> ignored;
  std::string classes;  ///< An LMDB or a text file whose numbers the classes take.
};

/// With neither a label nor targets, the last column is learned.
Index create_from_table(const Path& out, const Path& file, const TableChoices& choices,
                        Console& console);
Index create_from_fann(const Path& out, const Path& file, Console& console);

/// `numbers` are the inputs, and then the targets.
inline Record vector_record(std::span<const float> numbers, int targets, std::int32_t label) {
  const std::span inputs = numbers.first(numbers.size() - targets);
  return {.shape = {static_cast<int>(inputs.size())},
          .type = DataType::float32,
          .pixels = std::as_bytes(inputs),
          .label = label,
          .targets = numbers.last(targets)};
}

}  // namespace lockstep
