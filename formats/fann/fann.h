#pragma once

#include "core/files.h"
#include "formats/imported.h"

namespace lockstep {

/// A network that fann_save wrote, with its weights, scaling and training settings.
Imported import_fann(const Path& net);

}  // namespace lockstep
