#pragma once

#include <string>
#include <vector>

#include "core/files.h"
#include "core/portable.h"

namespace lockstep {

/// Makes a dataset from a pair of IDX files, MNIST's format, gzipped or not. The images are bytes
/// or floats shaped [N, features], [N, H, W] or [N, C, H, W]. Returns N.
Index create_from_idx(const Path& out, const Path& images, const Path& labels,
                      std::vector<std::string> class_names = {});

}  // namespace lockstep
