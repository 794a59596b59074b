#pragma once

#include <span>
#include <string>

#include "runtime/backend.h"

namespace lockstep::test {

/// Runs every case of the family, and reports each one that strays from the fp64 reference.
void expect_family_matches_reference(const std::string& family, Backend& backend);

/// Fails unless every value is within rounding of the reference. In fp32, TF32 would not be.
void expect_close(std::span<const float> found, std::span<const double> expected,
                  DataType rounding = DataType::float32);

/// Runs small networks that hold every layer, and compares their gradients with finite differences
/// of the fp64 reference's loss.
void expect_gradients_match_finite_differences(Backend& backend);

}  // namespace lockstep::test
