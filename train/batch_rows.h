#pragma once

#include <algorithm>

#include "layers/graph.h"

namespace lockstep {

/// The rows per rank for work whose batch is ours to choose. A small network needs many, to make up
/// for starting each op and its threads, but they should stay in the cache.
inline int rows_that_suit(const Graph& graph, int least) {
  Index widest = 1;
  for (const Node& node : graph.nodes()) widest = std::max(widest, node.shape.size());
  return std::max(least, static_cast<int>(std::min<Index>(8192, (1 << 18) / widest)));
}

}  // namespace lockstep
