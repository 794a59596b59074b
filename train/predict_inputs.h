#pragma once

#include <memory>
#include <string>
#include <vector>

#include "core/console.h"
#include "data/source.h"

namespace lockstep {

struct PredictInput {
  std::unique_ptr<Source> source;
  bool preprocessed = false;  ///< Its floats are the network's input as they are.
  /// Set for a table or an array. Its samples are called FILE[0], FILE[1] and so on, and it reads
  /// them on all the threads that compute.
  std::string file_of_rows{};
};

/// What a model takes from a table.
struct WantedColumns {
  std::vector<std::string> names;    ///< Empty if the model does not know them.
  std::vector<std::string> ignored;  ///< As Table::find_columns takes them.
};

/// Tells pictures, folders of them, LMDBs and .npy files apart by their contents, and tables by
/// their endings. Pictures that follow one another become one source, so that they share batches.
std::vector<PredictInput> open_predict_inputs(const std::vector<std::string>& paths,
                                              const Shape& input, const WantedColumns& columns,
                                              Console& console);

}  // namespace lockstep
