#pragma once

#include "core/files.h"
#include "formats/imported.h"

namespace lockstep {

/// A Darknet classifier with its training settings. `weights` may be empty.
Imported import_darknet(const Path& cfg, const Path& weights);

}  // namespace lockstep
