#pragma once

#include "core/files.h"
#include "core/tensor.h"

namespace lockstep {

/// Reads Caffe's mean.binaryproto as [C, H, W].
Tensor read_mean_file(const Path& path);

}  // namespace lockstep
