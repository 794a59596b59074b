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
};

/// Tells pictures, folders of them, LMDBs and .npy files apart by their contents. Pictures that
/// follow one another become one source, so that they share batches.
std::vector<PredictInput> open_predict_inputs(const std::vector<std::string>& paths,
                                              const Shape& input, Console& console);

}  // namespace lockstep
