#pragma once

#include <functional>
#include <optional>
#include <span>
#include <vector>

#include "data/sample_maker.h"

namespace lockstep {

/// Reads every record of a source, and says where each would lie if they were packed together.
/// Gives nothing unless all are raw bytes, and no more than `most_bytes`.
std::optional<Shelf> measure_shelf(const Source& source, const Preparation& preparation,
                                   std::size_t most_bytes);

/// Gives `put` those bytes, a piece at a time and with its offset.
void fill_shelf(const Source& source,
                const std::function<void(std::size_t, std::span<const std::byte>)>& put);

}  // namespace lockstep
