#pragma once

#include "core/files.h"
#include "formats/imported.h"

namespace lockstep {

/// A cuda-convnet layer file and its parameter file, which may be empty. A checkpoint in `weights`
/// is refused.
Imported import_convnet(const Path& layers, const Path& parameters, const Path& weights);

}  // namespace lockstep
