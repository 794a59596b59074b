#pragma once

#include <cstdint>

#include "runtime/ops.h"

// Which algorithm a CPU takes for a product. The rules are fixed, so a resumed run gets the same
// bits.
namespace lockstep::cpu {

/// All but the library's, which is oneDNN, work in fp32.
enum class Method : std::uint8_t { library, group_products, winograd, thin, narrow, sparse };

Method method_for(const ConvForward& op);
Method method_for(const ConvBackwardData& op);
Method method_for(const ConvBackwardWeights& op);
Method method_for(const MatMul& op);

}  // namespace lockstep::cpu
