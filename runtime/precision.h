#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "core/data_type.h"

namespace lockstep {

/// The type of activations and of the inputs to products. Weights, their gradients, statistics and
/// every sum stay in fp32.
enum class Precision : std::uint8_t { fp32, tf32, bf16, fp16 };

inline std::vector<std::string> precision_names() { return {"fp32", "tf32", "bf16", "fp16"}; }

inline DataType activation_type(Precision precision) {
  if (precision == Precision::bf16) return DataType::bfloat16;
  return precision == Precision::fp16 ? DataType::float16 : DataType::float32;
}

}  // namespace lockstep
