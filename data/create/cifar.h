#pragma once

#include <vector>

#include "core/files.h"
#include "core/portable.h"

namespace lockstep {

/// Makes a dataset from the binary batches of CIFAR-10, or of CIFAR-100 with its fine labels. The
/// class names come from the publisher's file beside them, if it is there. Returns its size.
Index create_from_cifar(const Path& out, const std::vector<Path>& files);

}  // namespace lockstep
