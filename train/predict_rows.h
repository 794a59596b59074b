#pragma once

#include <functional>

#include "train/predict_inputs.h"

// Files of rows, which come by the million: nothing here makes a call or a string for each.
namespace lockstep {

PredictInput open_array(const std::string& path, const Shape& input);
PredictInput open_table(const std::string& path, const Shape& input, const WantedColumns& columns,
                        Console& console);

/// How many parts `share_rows` makes at most.
int most_row_parts();
/// Shares rows of `row_size` numbers among the CPU backend's threads, which would otherwise spin
/// meanwhile. Throws what the first part to fail threw.
void share_rows(Index rows, Index row_size, const std::function<void(int, Range)>& work);

}  // namespace lockstep
