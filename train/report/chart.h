#pragma once

#include <string>
#include <vector>

#include "train/report/run_record.h"

namespace lockstep {

struct Series {
  std::string name;
  int color;
  const Curve* curve;
  /// Its values may leave the chart, rather than flatten the other curves.
  bool wild = false;
};

enum class ChartScale : std::uint8_t {
  from_zero,
  percent,
  orders  ///< Logarithmic, if the values are positive and far apart.
};

/// Curves over the steps from 0 to `last_step`, as SVG. Empty if they have no points.
std::string line_chart(const std::vector<Series>& all, ChartScale scale, Index last_step);

}  // namespace lockstep
